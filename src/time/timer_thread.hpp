#pragma once

#include <chrono>
#include <cstddef>

#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

inline Clock::time_point system_time() noexcept {
  return Clock::time_point(std::chrono::steady_clock::now().time_since_epoch());
}

/// The process's timers. The first call starts the timer thread, and so does the first call in the child of a `fork()`.
/// Throws `std::system_error` if the thread cannot be started.
Timers& system_timers();

/// How many of the process's timers are armed.
std::size_t system_timers_set() noexcept;

}  // namespace rouse::detail
