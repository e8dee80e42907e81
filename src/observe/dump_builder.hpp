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

/// Collects tasks in any order, and sorts them into a `Dump`.
class DumpBuilder {
 public:
  /// False, and nothing is added, if the task is running or complete. The caller holds a reference.
  /// `is_woken` stands for a wake that has not reached the task's state yet.
  bool try_inspect(TaskHeader& task, bool is_woken = false);
  /// Without a worker, it is between two polls.
  void add_uninspected(const TaskHeader& task, std::optional<std::size_t> worker);
  /// For a task of which no more is known. It does no harm if that is added again.
  void add_first_poll(std::uint64_t id, std::source_location spawned_at, std::size_t worker);

  Dump finish();

 private:
  /// What the tasks of a group share. It has no padding, so that it can be compared as bytes.
  struct Look {
    std::source_location spawned_at;
    std::uint32_t stack;
    TaskStatus status;
    std::int32_t worker;
    std::int32_t cancelled;
  };

  struct Entry {
    TaskInfo info;
    std::uint32_t look;
  };

  /// Much cheaper to sort than an entry.
  struct Sibling {
    std::uint64_t id;
    Entry* entry;
  };

  void add(TaskInfo info, const Look& look);
  /// In the reverse of the order in which they are shown.
  void push_groups(std::vector<Sibling> siblings, std::size_t depth, std::vector<TaskGroup>& groups) const;
  TaskGroup group_with(std::uint32_t look) const;

  StackTable stacks_;
  Interner looks_;
  std::deque<Entry> entries_;
  std::deque<Entry> first_polls_;
};

}  // namespace rouse::detail
