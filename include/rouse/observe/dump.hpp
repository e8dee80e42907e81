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
    frame,   ///< A coroutine or a fiber, whose function is the text.
    wait,    ///< The text says what for.
    branch,  ///< One of several futures that are awaited at once. Its entries follow, one deeper.
  };

  Kind kind = Kind::frame;
  std::string text;
  std::source_location place;  ///< Where a frame waits.
  std::size_t depth = 0;
  std::size_t count = 1;  ///< Of equal frames in a row, or of equal branches.
};

/// What a task was doing.
enum class TaskStatus {
  waiting,  ///< For its waker to be called.
  queued,   ///< For a worker.
  running,
};

/// One task of a `TaskGroup`.
struct TaskInfo {
  std::uint64_t id = 0;
  std::uint64_t parent = 0;  ///< The task whose scope it is in, or 0.
  std::string name;
};

/// Tasks that differ only in what a `TaskInfo` holds.
struct TaskGroup {
  std::source_location spawned_at;
  TaskStatus status = TaskStatus::waiting;
  bool cancelled = false;             ///< They are being drained.
  std::optional<std::size_t> worker;  ///< Of one that is running, which has no stack.
  std::vector<StackEntry> stack;      ///< Outermost first.
  std::vector<TaskInfo> tasks;        ///< By id.
  std::size_t depth = 0;              ///< The children of a group's scopes follow it, one deeper.
};

/// The live tasks of a runtime, from `Runtime::dump`. Each is seen at a slightly different moment.
struct Dump {
  std::size_t tasks = 0;
  std::vector<TaskGroup> groups;  ///< Among siblings the running come first, and then the larger.
};

}  // namespace rouse
