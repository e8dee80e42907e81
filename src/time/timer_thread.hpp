#pragma once

#include <chrono>

#include <rouse/time/timers.hpp>

namespace rouse::detail {

inline Clock::time_point system_time() noexcept {
  return Clock::time_point(std::chrono::steady_clock::now().time_since_epoch());
}

/// The process's timers. The first call starts their thread, and so does the first in the child of a `fork()`. Throws
/// `std::system_error` if it cannot be started.
Timers& system_timers();

}  // namespace rouse::detail
