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
  /// What a line stands for.
  enum class Kind {
    frame,   ///< A coroutine or a fiber. `text` is the name of its function.
    wait,    ///< A wait. `text` says what is waited for.
    branch,  ///< One of several futures that are awaited at once. Its entries follow, one level deeper.
  };

  Kind kind = Kind::frame;
  std::string text;
  /// Where a frame waits, or where the primitive of a wait was made. Its line is 0 if that is not known.
  std::source_location place;
  std::size_t depth = 0;
  std::size_t count = 1;  ///< How many equal frames in a row, or equal branches, this entry stands for.
  std::string type = {};  ///< The primitive of a wait, such as "Mutex<int>" or "channel<Job>". It may be empty.
  /// The tasks that hold the lock of a wait, for all the tasks of the group together, sorted by id.
  std::vector<std::uint64_t> held_by = {};
  /// The lock's guard was moved or came from a `try_` call, or its holder is no task of this dump.
  bool has_unknown_holder = false;
  std::vector<std::uint64_t> awaited_tasks = {};  ///< The tasks whose handles the wait is for, as in `held_by`.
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
  std::vector<std::uint64_t> blocked_by = {};  ///< The tasks that it awaits, or that hold a lock that it waits for.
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
  std::string host = {};  ///< The name of the tasks' host, in a simulation that has a `Cluster`.
  bool is_host_paused = false;
};

/// Tasks that each wait for the next, while the last waits for the first.
struct WaitCycle {
  /// One task of the cycle.
  struct Member {
    std::uint64_t id = 0;
    std::string name;
    std::source_location waits_at;  ///< Its line is 0 if the task is no coroutine and no fiber.
    StackEntry wait;                ///< The wait that leads to the next member.
  };

  std::vector<Member> members;  ///< The task with the lowest id comes first.
  /// False if a timeout, a `select` or another branch of a member may still end the cycle.
  bool is_deadlock = false;
};

/// The live tasks of a runtime, from `Runtime::dump`. Each task is seen at a slightly different moment.
struct Dump {
  std::size_t tasks = 0;
  std::vector<TaskGroup> groups;       ///< Among siblings, running groups come first, and then larger groups.
  std::vector<WaitCycle> cycles = {};  ///< Deadlocks come first. No task is in two cycles.
};

}  // namespace rouse
