#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <source_location>
#include <string_view>
#include <vector>

#include <rouse/detail/task/task_header.hpp>
#include <rouse/observe/dump.hpp>

#include "observe/stack_table.hpp"

namespace rouse::detail {

struct GroupState;

/// Collects tasks in any order, and sorts them into a `Dump`.
class DumpBuilder {
 public:
  /// Adds the task with its async stack. Returns false, and adds nothing, if the task is running or complete. The
  /// caller must hold a reference to the task. `is_woken` says that a wake is on its way and has not reached the task's
  /// state yet.
  bool try_inspect(TaskHeader& task, bool is_woken = false);
  /// Adds the task without its async stack. A task without a `worker` is between two polls, and is shown as queued.
  void add_uninspected(const TaskHeader& task, std::optional<std::size_t> worker);
  /// Adds a task that is in its first poll, and so is not registered yet. If another call adds the same task, the dump
  /// shows the task once. A null `group` stands for the default group. The task may be gone, so `address` is only
  /// compared.
  void add_first_poll(const TaskHeader* address, std::uint64_t id, std::source_location spawned_at, std::size_t worker,
                      const GroupState* group);

  /// The tasks that are added from now on belong to this host of a simulation.
  void set_host(std::string_view name, bool is_paused);

  /// This inspects some of the tasks again, so no other dump may be under way.
  Dump finish();

 private:
  /// What the tasks of a `TaskGroup` share. Such a group is a set of tasks that look alike, and not a scheduling group.
  /// The struct has no padding, so that keys can be compared as bytes.
  struct GroupKey {
    std::source_location spawned_at;
    const GroupState* scheduling_group;  ///< Null stands for the default group.
    std::uint32_t stack;
    TaskStatus status;
    std::int32_t worker;
    std::int32_t cancelled;
    std::uint32_t host = 0;  ///< The number of the name in `hosts_`, plus one.
    std::int32_t is_host_paused = 0;
  };

  struct Entry {
    TaskInfo info;
    std::uint32_t key;  ///< The number of the task's `GroupKey` in `keys_`.
    /// Keeps the task alive if it may be in a cycle.
    Waker reference = {};
    std::size_t first_wait = 0;  ///< The task's waits in the graph go from here to `last_wait`, which is not included.
    std::size_t last_wait = 0;
    bool is_first_poll = false;
  };

  /// Stands for an entry during a sort, because an `Entry` is much more costly to move.
  struct Sibling {
    std::uint64_t id;
    Entry* entry;
  };

  Entry& add(TaskInfo info, GroupKey key);
  /// Fills in `blocked_by`, `targets_` and the cycles, while the tasks still have their names.
  std::vector<WaitCycle> follow_waits();
  /// Tasks are seen at different moments, so a cycle counts only if it is there while all its tasks are kept still.
  bool is_confirmed(const WaitGraph::Cycle& cycle) const;
  /// Adds to the waits of a group's stack the tasks that they are for.
  void add_targets(const std::vector<Entry*>& tasks, std::vector<StackEntry>& stack) const;
  /// Groups the siblings, and appends the groups in the reverse of the order in which they are shown.
  void push_groups(std::vector<Sibling> siblings, std::size_t depth, std::vector<TaskGroup>& groups) const;
  TaskGroup group_with(std::uint32_t key) const;

  StackTable stacks_;
  Interner keys_;
  Interner hosts_;
  std::uint32_t host_ = 0;
  bool is_host_paused_ = false;
  std::deque<Entry> entries_;           ///< A task's place here is its number in the graph.
  std::vector<std::uint64_t> targets_;  ///< For each of the graph's waits, the id of a task that it is for, or 0.
};

}  // namespace rouse::detail
