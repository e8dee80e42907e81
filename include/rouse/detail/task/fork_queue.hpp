// The hook by which `parallel` lets other workers steal its forks.
#pragma once

#include <cstddef>

#include <rouse/detail/task/fork_deque.hpp>

namespace rouse::detail {

class Scheduler;
class TaskHeader;

/// Work that costs no task unless it is stolen.
class Stealable {
 public:
  /// Called by the thief. A task that has not been started, or null if there is no memory for one.
  virtual TaskHeader* become_task(Scheduler& scheduler) noexcept = 0;

 protected:
  ~Stealable() = default;
};

/// Nothing stays on it once the poll that pushed it has returned.
class ForkQueue {
 public:
  /// Forks beyond this many are not offered to thieves, who have enough to choose from.
  static constexpr std::size_t capacity = 256;

  ForkDeque<Stealable*, capacity> deque;

  /// Call this after pushing on an empty deque. Later pushes need none, because each thief wakes the next.
  virtual void announce_forks() noexcept = 0;

 protected:
  ~ForkQueue() = default;
};

}  // namespace rouse::detail
