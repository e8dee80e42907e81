#include "observe/dump_builder.hpp"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace rouse::detail {
namespace {

constexpr std::int32_t no_worker = -1;

TaskInfo info_of(const TaskHeader& task) { return {task.id(), task.parent_id(), std::string(task.name())}; }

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
  add(info_of(task), {task.spawned_at, stacks_.finish_stack(), status, no_worker, task.state.is_cancelled() ? 1 : 0});
  return true;
}

void DumpBuilder::add_uninspected(const TaskHeader& task, std::optional<std::size_t> worker) {
  add(info_of(task), {task.spawned_at, stacks_.finish_stack(), worker ? TaskStatus::running : TaskStatus::queued,
                      worker ? static_cast<std::int32_t>(*worker) : no_worker, task.state.is_cancelled() ? 1 : 0});
}

void DumpBuilder::add_first_poll(std::uint64_t id, std::source_location spawned_at, std::size_t worker) {
  add({id, 0, {}}, {spawned_at, stacks_.finish_stack(), TaskStatus::running, static_cast<std::int32_t>(worker), 0});
  first_polls_.push_back(std::move(entries_.back()));
  entries_.pop_back();
}

void DumpBuilder::add(TaskInfo info, const Look& look) {
  entries_.push_back({std::move(info), looks_.number_of({reinterpret_cast<const char*>(&look), sizeof look})});
}

TaskGroup DumpBuilder::group_with(std::uint32_t look_number) const {
  Look look{};
  std::memcpy(&look, looks_.text_of(look_number).data(), sizeof look);
  TaskGroup group{look.spawned_at, look.status, look.cancelled != 0, {}, stacks_.entries_of(look.stack), {}, 0};
  if (look.worker != no_worker) group.worker = look.worker;
  return group;
}

// It keeps its own stack of groups, since scopes may nest to any depth.
Dump DumpBuilder::finish() {
  std::unordered_map<std::uint64_t, Entry*> unlisted;
  for (Entry& entry : first_polls_) unlisted[entry.info.id] = &entry;
  for (const Entry& entry : entries_) unlisted.erase(entry.info.id);
  for (const auto& [id, entry] : unlisted) entries_.push_back(std::move(*entry));

  std::unordered_map<std::uint64_t, std::vector<Entry*>> children;
  for (Entry& entry : entries_) children[entry.info.parent].push_back(&entry);

  std::vector<TaskGroup> unvisited;
  const auto push_groups = [&](const std::vector<Entry*>& siblings, std::size_t depth) {
    std::unordered_map<std::uint32_t, std::size_t> place_of_look;
    const auto first = std::ssize(unvisited);
    for (Entry* entry : siblings) {
      const auto [place, is_new] = place_of_look.try_emplace(entry->look, unvisited.size());
      if (is_new) unvisited.emplace_back(group_with(entry->look)).depth = depth;
      unvisited[place->second].tasks.push_back(std::move(entry->info));
    }
    for (TaskGroup& group : unvisited | std::views::drop(first)) std::ranges::sort(group.tasks, {}, &TaskInfo::id);
    std::sort(unvisited.rbegin(), unvisited.rend() - first, comes_first);
  };

  Dump dump{.tasks = entries_.size(), .groups = {}};
  if (const auto roots = children.extract(0)) push_groups(roots.mapped(), 0);
  while (!unvisited.empty() || !children.empty()) {
    std::vector<Entry*> below;
    if (unvisited.empty()) {
      // Their parents ended, or began, while the dump was being taken.
      for (const auto& [parent, orphans] : std::exchange(children, {}))
        below.insert(below.end(), orphans.begin(), orphans.end());
      push_groups(below, 0);
      continue;
    }
    const TaskGroup& group = dump.groups.emplace_back(std::move(unvisited.back()));
    unvisited.pop_back();
    for (const TaskInfo& task : group.tasks) {
      if (const auto own = children.extract(task.id))
        below.insert(below.end(), own.mapped().begin(), own.mapped().end());
    }
    push_groups(below, group.depth + 1);
  }
  return dump;
}

}  // namespace rouse::detail
