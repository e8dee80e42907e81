// The part of a core through which `parallel` lets other cores steal its forks. Only the thread that has the core
// pushes and takes back; any thread may steal.
#pragma once

#include <cstddef>

#include <rouse/detail/task/fork_deque.hpp>

namespace rouse::detail {

class Scheduler;
class TaskHeader;

/// Work that costs no task unless it is stolen.
class Stealable {
 public:
  /// The thief calls this. Returns a task that has not been started, or null if there is no memory for a task.
  virtual TaskHeader* become_task(Scheduler& scheduler) noexcept = 0;

 protected:
  ~Stealable() = default;
};

/// No fork stays in the deque after the poll that pushed it has returned.
class ForkQueue {
 public:
  /// Forks beyond this many are not offered to thieves, who have enough to choose from.
  static constexpr std::size_t capacity = 256;

  using Deque = ForkDeque<Stealable*, capacity>;
  Deque deque;

  /// Call this after pushing on an empty deque. Later pushes need no call, because each thief unparks the next.
  virtual void announce_forks() noexcept = 0;

 protected:
  ~ForkQueue() = default;
};

}  // namespace rouse::detail
