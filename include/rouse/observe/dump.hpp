#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

namespace rouse {

/// One line of an async stack.
struct StackEntry {
  enum class Kind {
    frame,   ///< A coroutine or a fiber. `text` is the name of its function.
    wait,    ///< A wait. `text` says what is waited for.
    branch,  ///< One of several futures that are awaited at once. Its entries follow, one level deeper.
  };

  Kind kind = Kind::frame;
  std::string text;
  std::source_location place;  ///< Where a frame waits.
  std::size_t depth = 0;
  std::size_t count = 1;  ///< How many equal frames in a row, or equal branches, this entry stands for.
};

/// What a task was doing.
enum class TaskStatus {
  waiting,  ///< The task is waiting for its waker to be called.
  queued,   ///< The task is runnable, and is waiting for a worker.
  running,
};

/// One task of a `TaskGroup`.
struct TaskInfo {
  std::uint64_t id = 0;
  std::uint64_t parent = 0;  ///< The task whose scope this task is in, or 0.
  std::string name;
};

/// Tasks that differ only in what a `TaskInfo` holds. A scheduling group may have many of these.
struct TaskGroup {
  std::source_location spawned_at;
  TaskStatus status = TaskStatus::waiting;
  bool cancelled = false;             ///< The tasks are being drained.
  std::optional<std::size_t> worker;  ///< The worker of a running task. A running task has no stack in the dump.
  std::vector<StackEntry> stack;      ///< The outermost entry comes first.
  std::vector<TaskInfo> tasks;        ///< Sorted by id.
  std::size_t depth = 0;              ///< The children of a group's scopes follow the group, one level deeper.
  std::size_t scheduling_group = 0;   ///< An index into `Metrics::groups`. The default group has 0.
  std::string scheduling_group_name = {};
};

/// The live tasks of a runtime, from `Runtime::dump`. Each task is seen at a slightly different moment.
struct Dump {
  std::size_t tasks = 0;
  std::vector<TaskGroup> groups;  ///< Among siblings, running groups come first, and then larger groups.
};

}  // namespace rouse
