#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <rouse/detail/task/task_header.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// Makes virtual time pass while tasks run without ever waiting, so that a loop which yields until a timer fires comes
/// to an end. The first steps in a row take no time, and later steps take longer and longer.
struct StepTime {
  struct Rate {
    std::uint64_t free_steps;    ///< How many steps in a row take no time.
    std::int64_t steps_to_grow;  ///< Later steps grow longer by a factor of e in this many steps.
  };

  /// Counts one more step in a row, and returns how much virtual time the step takes.
  Duration step(Rate rate) noexcept {
    if (++steps <= rate.free_steps) return Clock::duration();
    const Clock::duration length = std::chrono::microseconds(1) + elapsed / rate.steps_to_grow;
    elapsed = std::min<Clock::duration>(elapsed + length, std::chrono::days(1));
    return length;
  }

  std::uint64_t steps = 0;
  Clock::duration elapsed = {};
};

/// What a simulation keeps about a task.
struct SimTask {
  TaskHeader* header = nullptr;
  std::size_t place = 0;  ///< The task's index in the simulation's list of live tasks.
  std::int64_t priority = 0;
  StepTime yields = {};         ///< Counts the task's polls since it last waited.
  bool waits_for_lock = false;  ///< The task's latest poll had to wait for a lock.
  Clock::duration polled_at = {};
  std::optional<std::int64_t> stuck_since_step = {};  ///< Each search since this step has found it behind a deadlock.
};

}  // namespace rouse::detail
