// Tells the timer thread when to wake, without disturbing it for deadlines that are later than that.
//
// The thread calls clear(), looks at each wheel under its lock, and sleeps. Whoever sets a timer inserts it under the
// lock and then calls ring_by(). If the insertion came before the look, the thread has seen it. If it came after, the
// lock orders clear() before ring_by(), which therefore compares with a time that the thread will honour. The locks do
// all the ordering, so the accesses here are relaxed.
#pragma once

#include <chrono>
#include <cstdint>
#include <limits>

#include <rouse/detail/core/atomics.hpp>

#include "core/parker.hpp"

namespace rouse::detail {

class Alarm {
 public:
  /// Times are nanoseconds of `steady_clock`.
  static constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

  void ring_by(std::int64_t deadline) noexcept {
    if (lower_to(deadline)) thread_.unpark();
  }

  void clear() noexcept { time_.store(never, std::memory_order_relaxed); }

  /// Sleeps until `earliest` or an earlier `ring_by`, and may return sooner.
  void sleep(std::int64_t earliest) noexcept {
    lower_to(earliest);
    // Whoever set a still earlier time has unparked the thread or is about to, and the thread then looks again.
    thread_.park(earliest == never ? WakeTime() : WakeTime(std::in_place, std::chrono::nanoseconds(earliest)));
  }

 private:
  bool lower_to(std::int64_t deadline) noexcept {
    std::int64_t time = time_.load(std::memory_order_relaxed);
    while (deadline < time) {
      if (time_.compare_exchange_weak(time, deadline, std::memory_order_relaxed)) return true;
    }
    return false;
  }

  Atomic<std::int64_t> time_{never};
  Parker thread_;
};

}  // namespace rouse::detail
