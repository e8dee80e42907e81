// Parks the timer thread until the earliest deadline. A new timer unparks the thread only if the timer's deadline is
// earlier than the time at which the thread will wake anyway.
//
// Only the timer thread calls clear() and park(). Any thread may call unpark_by().
//
// The timer thread calls clear(), scans each wheel under the wheel's lock, and calls park(). A thread that arms a timer
// inserts the timer under the wheel's lock, and then calls unpark_by(). No deadline is missed:
// - If the insertion came before the scan, the timer thread has seen the timer.
// - If the insertion came after the scan, the lock orders clear() before unpark_by(). So unpark_by() compares with a
//   wake time from the current round, which the timer thread will honour.
//
// The wheels' locks do all the ordering, so every access to the wake time is relaxed.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

#include <rouse/detail/core/atomics.hpp>

#include "core/parker.hpp"

namespace rouse::detail {

class TimerParker {
 public:
  /// Times are nanoseconds of `steady_clock`.
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

  /// Makes sure that the timer thread scans the wheels no later than `deadline`.
  void unpark_by(std::int64_t deadline) noexcept {
    if (lower_to(deadline)) parker_.unpark();
  }

  /// Forgets the wake time of the previous round. The timer thread calls this before it scans the wheels.
  void clear() noexcept { wake_time_.store(never, std::memory_order_relaxed); }

  /// Parks until `earliest`, or until `unpark_by` is called with an earlier deadline. May return sooner.
  void park(std::int64_t earliest) noexcept {
    lower_to(earliest);
    // A thread that has set a still earlier time has called unpark() or is about to, so the timer thread scans again.
    parker_.park(earliest == never ? WakeTime() : WakeTime(std::in_place, std::chrono::nanoseconds(earliest)));
  }

 private:
  /// Returns true if `deadline` was earlier than the wake time, and has replaced it.
  bool lower_to(std::int64_t deadline) noexcept {
    std::int64_t time = wake_time_.load(std::memory_order_relaxed);
    while (deadline < time) {
      if (wake_time_.compare_exchange_weak(time, deadline, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  Atomic<std::int64_t> wake_time_{never};
  Parker parker_;
};

}  // namespace rouse::detail
