#include "observe/dump_builder.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include <rouse/detail/core/waker_access.hpp>
#include <rouse/detail/task/scheduler.hpp>

#include "task/group_table.hpp"

namespace rouse::detail {
namespace {

constexpr std::int32_t no_worker = -1;

TaskInfo info_of(const TaskHeader& task) { return {task.id(), task.parent_id(), std::string(task.name())}; }

const GroupState* group_of(const TaskHeader& task) { return &task.scheduler->groups()[task.state.group()]; }

bool comes_first(const TaskGroup& a, const TaskGroup& b) {
  const auto rank = [](const TaskGroup& group) {
    return std::tuple(group.status != TaskStatus::running, -std::ssize(group.tasks), group.tasks.front().id);
  };
  return rank(a) < rank(b);
}

void sort_without_repeats(std::vector<std::uint64_t>& ids) {
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

struct EndInspection {
  void operator()(TaskHeader* task) const noexcept { task->state.end_inspection(); }
};

/// Keeps a task from being polled. It is null if the task is running or complete.
using Inspection = std::unique_ptr<TaskHeader, EndInspection>;

Inspection inspect(TaskHeader& task) noexcept { return Inspection(task.state.begin_inspection() ? &task : nullptr); }

}  // namespace

bool DumpBuilder::try_inspect(TaskHeader& task, bool is_woken) {
  Inspection inspection = inspect(task);
  if (!inspection) return false;
  const WaitGraph::State state = WaitGraph::state_of(task, is_woken);
  const TaskStatus status = state == WaitGraph::State::waiting ? TaskStatus::waiting : TaskStatus::queued;
  const std::size_t first_wait = stacks_.waits().size();
  task.describe(stacks_);
  inspection.reset();
  Entry& entry = add(info_of(task), {task.spawned_at, group_of(task), stacks_.finish_stack(), status, no_worker,
                                     task.state.is_cancelled() ? 1 : 0});
  entry.first_wait = first_wait;
  entry.last_wait = stacks_.waits().size();
  if (entry.last_wait > first_wait) entry.reference = LentWaker(task).get();
  stacks_.add_task(&task, state);
  return true;
}

void DumpBuilder::add_uninspected(const TaskHeader& task, std::optional<std::size_t> worker) {
  add(info_of(task),
      {task.spawned_at, group_of(task), stacks_.finish_stack(), worker ? TaskStatus::running : TaskStatus::queued,
       worker ? static_cast<std::int32_t>(*worker) : no_worker, task.state.is_cancelled() ? 1 : 0});
  stacks_.add_task(&task, WaitGraph::State::uninspected);
}

void DumpBuilder::add_first_poll(const TaskHeader* address, std::uint64_t id, std::source_location spawned_at,
                                 std::size_t worker, const GroupState* group) {
  add({id, 0, {}},
      {spawned_at, group, stacks_.finish_stack(), TaskStatus::running, static_cast<std::int32_t>(worker), 0})
      .is_first_poll = true;
  stacks_.add_task(address, WaitGraph::State::uninspected);
}

void DumpBuilder::set_host(std::string_view name, bool is_paused) {
  host_ = hosts_.number_of(name) + 1;
  is_host_paused_ = is_paused;
}

DumpBuilder::Entry& DumpBuilder::add(TaskInfo info, GroupKey key) {
  key.host = host_;
  key.is_host_paused = is_host_paused_ ? 1 : 0;
  return entries_.emplace_back(
      Entry{std::move(info), keys_.number_of({reinterpret_cast<const char*>(&key), sizeof key})});
}

bool DumpBuilder::is_confirmed(const WaitGraph::Cycle& cycle) const {
  BareWaitGraph graph;
  std::vector<Inspection> inspections;
  for (const WaitGraph::Edge& edge : cycle.edges) {
    auto& task = static_cast<TaskHeader&>(*WakerAccess::target(entries_[edge.target].reference));
    if (!inspections.emplace_back(inspect(task))) return false;
  }
  for (const Inspection& task : inspections) {
    task->describe(graph);
    graph.add_task(task.get(), WaitGraph::state_of(*task));
  }
  graph.connect();
  return !graph.cycles().empty();
}

std::vector<WaitCycle> DumpBuilder::follow_waits() {
  stacks_.connect();
  targets_.resize(stacks_.waits().size());
  for (const auto& [number, target] : stacks_.edges()) {
    const WaitGraph::Wait& wait = stacks_.waits()[number];
    if (wait.awaited.scope) continue;  // The children name their parent instead.
    targets_[number] = entries_[target].info.id;
    entries_[wait.task].info.blocked_by.push_back(targets_[number]);
  }
  for (Entry& entry : entries_) sort_without_repeats(entry.info.blocked_by);

  std::vector<WaitCycle> cycles;
  for (const WaitGraph::Cycle& found : stacks_.cycles()) {
    if (!is_confirmed(found)) continue;
    WaitCycle& cycle = cycles.emplace_back(WaitCycle{.members = {}, .is_deadlock = found.is_deadlock});
    for (const WaitGraph::Edge& edge : found.edges) {
      const auto& [task, what, awaited, at, may_give_up] = stacks_.waits()[edge.wait];
      StackEntry wait{.kind = StackEntry::Kind::wait, .text = std::string(what), .place = awaited.made_at};
      if (awaited.is_held) wait.type = primitive_type(awaited.kind, awaited.type_of);
      (awaited.is_held ? wait.held_by : wait.awaited_tasks).push_back(entries_[edge.target].info.id);
      cycle.members.push_back({entries_[task].info.id, entries_[task].info.name, at, std::move(wait)});
    }
    std::ranges::rotate(cycle.members, std::ranges::min_element(cycle.members, {}, &WaitCycle::Member::id));
  }
  std::ranges::sort(cycles, {},
                    [](const WaitCycle& cycle) { return std::pair(!cycle.is_deadlock, cycle.members[0].id); });
  return cycles;
}

void DumpBuilder::add_targets(const std::vector<Entry*>& tasks, std::vector<StackEntry>& stack) const {
  for (const Entry* task : tasks) {
    for (std::size_t wait = task->first_wait; wait < task->last_wait; ++wait) {
      const Awaited& awaited = stacks_.waits()[wait].awaited;
      StackEntry& entry = stack[stacks_.entry_of_wait(wait)];
      if (targets_[wait] != 0) {
        (awaited.is_held ? entry.held_by : entry.awaited_tasks).push_back(targets_[wait]);
      } else if (awaited.is_held) {
        entry.has_unknown_holder = true;
      }
    }
  }
  for (StackEntry& entry : stack) {
    sort_without_repeats(entry.held_by);
    sort_without_repeats(entry.awaited_tasks);
  }
}

TaskGroup DumpBuilder::group_with(std::uint32_t key_number) const {
  GroupKey key{};
  std::memcpy(&key, keys_.text_of(key_number).data(), sizeof key);
  TaskGroup group{key.spawned_at, key.status, key.cancelled != 0, {}, stacks_.entries_of(key.stack), {}, 0};
  if (key.worker != no_worker) group.worker = key.worker;
  if (key.scheduling_group) {
    group.scheduling_group = key.scheduling_group->index;
    group.scheduling_group_name = key.scheduling_group->name;
  }
  if (key.host != 0) group.host = hosts_.text_of(key.host - 1);
  group.is_host_paused = key.is_host_paused != 0;
  return group;
}

void DumpBuilder::push_groups(std::vector<Sibling> siblings, std::size_t depth, std::vector<TaskGroup>& groups) const {
  std::ranges::sort(siblings, {}, &Sibling::id);
  std::unordered_map<std::uint32_t, std::vector<Entry*>> alike;
  for (const Sibling& sibling : siblings) alike[sibling.entry->key].push_back(sibling.entry);

  const auto first = std::ssize(groups);
  for (const auto& [key, entries] : alike) {
    TaskGroup& group = groups.emplace_back(group_with(key));
    group.depth = depth;
    add_targets(entries, group.stack);
    group.tasks.reserve(entries.size());
    for (Entry* entry : entries) group.tasks.push_back(std::move(entry->info));
  }
  std::sort(groups.rbegin(), groups.rend() - first, comes_first);
}

// This function keeps its own stack of groups instead of recursing, since scopes may nest to any depth.
Dump DumpBuilder::finish() {
  Dump dump{.tasks = 0, .groups = {}, .cycles = follow_waits()};

  std::unordered_set<std::uint64_t> unregistered;
  for (const Entry& entry : entries_) {
    if (entry.is_first_poll) unregistered.insert(entry.info.id);
  }
  for (const Entry& entry : entries_) {
    if (!entry.is_first_poll) unregistered.erase(entry.info.id);
  }

  std::unordered_map<std::uint64_t, std::vector<Sibling>> children;
  for (Entry& entry : entries_) {
    if (entry.is_first_poll && unregistered.erase(entry.info.id) == 0) continue;
    children[entry.info.parent].push_back({entry.info.id, &entry});
    ++dump.tasks;
  }

  std::vector<TaskGroup> unvisited;
  if (const auto roots = children.extract(0)) push_groups(std::move(roots.mapped()), 0, unvisited);
  while (!unvisited.empty() || !children.empty()) {
    std::vector<Sibling> below;
    if (unvisited.empty()) {
      // The parents of the remaining tasks are not in the dump: they ended, or began, while the dump was being taken.
      for (const auto& [parent, orphans] : std::exchange(children, {}))
        below.insert(below.end(), orphans.begin(), orphans.end());
      push_groups(std::move(below), 0, unvisited);
      continue;
    }
    const TaskGroup& group = dump.groups.emplace_back(std::move(unvisited.back()));
    unvisited.pop_back();
    for (const TaskInfo& task : group.tasks) {
      if (const auto own = children.extract(task.id))
        below.insert(below.end(), own.mapped().begin(), own.mapped().end());
    }
    push_groups(std::move(below), group.depth + 1, unvisited);
  }
  return dump;
}

}  // namespace rouse::detail
