#include "observe/dump_builder.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <unordered_map>
#include <utility>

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

}  // namespace

bool DumpBuilder::try_inspect(TaskHeader& task, bool is_woken) {
  if (!task.state.begin_inspection()) return false;
  const TaskStatus status = is_woken || task.state.is_notified() ? TaskStatus::queued : TaskStatus::waiting;
  try {
    task.describe(stacks_);
  } catch (...) {
    task.state.end_inspection();
    throw;
  }
  task.state.end_inspection();
  add(info_of(task),
      {task.spawned_at, group_of(task), stacks_.finish_stack(), status, no_worker, task.state.is_cancelled() ? 1 : 0});
  return true;
}

void DumpBuilder::add_uninspected(const TaskHeader& task, std::optional<std::size_t> worker) {
  add(info_of(task),
      {task.spawned_at, group_of(task), stacks_.finish_stack(), worker ? TaskStatus::running : TaskStatus::queued,
       worker ? static_cast<std::int32_t>(*worker) : no_worker, task.state.is_cancelled() ? 1 : 0});
}

void DumpBuilder::add_first_poll(std::uint64_t id, std::source_location spawned_at, std::size_t worker,
                                 const GroupState* group) {
  add({id, 0, {}},
      {spawned_at, group, stacks_.finish_stack(), TaskStatus::running, static_cast<std::int32_t>(worker), 0});
  first_polls_.push_back(std::move(entries_.back()));
  entries_.pop_back();
}

void DumpBuilder::add(TaskInfo info, const GroupKey& key) {
  entries_.push_back({std::move(info), keys_.number_of({reinterpret_cast<const char*>(&key), sizeof key})});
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
    group.tasks.reserve(entries.size());
    for (Entry* entry : entries) group.tasks.push_back(std::move(entry->info));
  }
  std::sort(groups.rbegin(), groups.rend() - first, comes_first);
}

// This function keeps its own stack of groups instead of recursing, since scopes may nest to any depth.
Dump DumpBuilder::finish() {
  std::unordered_map<std::uint64_t, Entry*> unregistered;
  for (Entry& entry : first_polls_) unregistered[entry.info.id] = &entry;
  for (const Entry& entry : entries_) unregistered.erase(entry.info.id);
  for (const auto& [id, entry] : unregistered) entries_.push_back(std::move(*entry));

  std::unordered_map<std::uint64_t, std::vector<Sibling>> children;
  for (Entry& entry : entries_) children[entry.info.parent].push_back({entry.info.id, &entry});

  std::vector<TaskGroup> unvisited;
  Dump dump{.tasks = entries_.size(), .groups = {}};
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
