#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <source_location>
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
  /// shows the task once. A null `group` stands for the default group.
  void add_first_poll(std::uint64_t id, std::source_location spawned_at, std::size_t worker, const GroupState* group);

  Dump finish();

 private:
  /// What the tasks of a group share. The struct has no padding, so that keys can be compared as bytes.
  struct GroupKey {
    std::source_location spawned_at;
    const GroupState* scheduling_group;  ///< Null stands for the default group.
    std::uint32_t stack;
    TaskStatus status;
    std::int32_t worker;
    std::int32_t cancelled;
  };

  struct Entry {
    TaskInfo info;
    std::uint32_t key;  ///< The number of the task's `GroupKey` in `keys_`.
  };

  /// Stands for an entry during a sort, because an `Entry` is much more costly to move.
  struct Sibling {
    std::uint64_t id;
    Entry* entry;
  };

  void add(TaskInfo info, const GroupKey& key);
  /// Groups the siblings, and appends the groups in the reverse of the order in which they are shown.
  void push_groups(std::vector<Sibling> siblings, std::size_t depth, std::vector<TaskGroup>& groups) const;
  TaskGroup group_with(std::uint32_t key) const;

  StackTable stacks_;
  Interner keys_;
  std::deque<Entry> entries_;
  std::deque<Entry> first_polls_;
};

}  // namespace rouse::detail
