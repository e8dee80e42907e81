// The interface between a `Sleep` and whatever holds its timer: a shard of the process's timers, or a simulation.
#pragma once

#include <atomic>
#include <cstdint>

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// One timer. The entry lives inside its future, so arming a timer allocates nothing. From `arm` until the timer has
/// fired or been disarmed, the entry's links and `slot` belong to the `Timers`, and the future must not write to any
/// field.
struct TimerEntry : ListLinks<TimerEntry> {
  Clock::time_point deadline;
  /// Holds a reference to the waker while the timer is armed. The thread that takes the entry out of its wheel takes
  /// over the reference, and leaves the pointer unchanged.
  Wakeable* waker = nullptr;
  std::uint16_t slot = 0;  ///< The entry's slot in its wheel. A simulation keeps the timer's host here.
  /// Setting this flag is the last thing that the firing thread does to the entry.
  std::atomic<bool> fired = false;
};

/// A clock, and the timers that run by it.
class Timers {
 public:
  virtual Clock::time_point now() noexcept = 0;
  /// Arranges for `waker` to be called at the entry's deadline. `now` is any recent reading of the clock.
  virtual void arm(TimerEntry& entry, Waker waker, Clock::time_point now) noexcept = 0;
  /// Cancels the timer, and gives its waker back. The result is empty if the waker has been called or is about to be.
  virtual Waker disarm(TimerEntry& entry) noexcept = 0;

 protected:
  ~Timers() = default;
};

/// The simulation's timers, or else this thread's shard of the process's. Throws `std::system_error` if the timer
/// thread cannot be started.
Timers& current_timers();

}  // namespace rouse::detail
