#pragma once

#include <chrono>
#include <cstddef>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

class TimerShard;

// Outside a simulation, `Clock` shows the same time as `steady_clock`.
constexpr Clock::time_point from_steady(std::chrono::steady_clock::time_point time) noexcept {
  return Clock::time_point(time.time_since_epoch());
}
constexpr std::chrono::steady_clock::time_point to_steady(Clock::time_point time) noexcept {
  return std::chrono::steady_clock::time_point(time.time_since_epoch());
}

/// The real time, even inside a simulation.
inline Clock::time_point system_time() noexcept { return from_steady(steady_now()); }

// The first call of either of these two starts the timer thread, and so does the first in the child of a `fork()`. They
// throw `std::system_error` if the thread cannot be started.

/// The shard for the calling thread, which has no core. Other threads may use the same shard.
Timers& common_timers();
/// A shard for one core alone, until `return_timer_shard`.
TimerShard& take_timer_shard();

void return_timer_shard(TimerShard& shard) noexcept;

/// How many of the process's timers are armed.
std::size_t system_timers_set() noexcept;

}  // namespace rouse::detail
