#pragma once

#include <atomic>
#include <cstdint>

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// One timer. It lives inside its future, so setting it allocates nothing.
struct TimerEntry : ListLinks<TimerEntry> {
  Clock::time_point deadline;
  /// Holds a reference while armed. Whoever takes the entry out of its wheel gets that, and leaves the pointer be.
  Wakeable* waker = nullptr;
  std::uint16_t shard = 0;
  std::uint16_t slot = 0;
  /// Setting it is the last thing that the firing thread does to the entry.
  std::atomic<bool> fired = false;
};

/// A clock, and the timers that run by it.
class Timers {
 public:
  virtual Clock::time_point now() noexcept = 0;
  /// `now` is any recent reading of the clock.
  virtual void arm(TimerEntry& entry, Waker waker, Clock::time_point now) noexcept = 0;
  /// Gives the waker back, unless its call is on the way or has been made.
  virtual Waker disarm(TimerEntry& entry) noexcept = 0;

 protected:
  ~Timers() = default;
};

/// The executor's timers, or else the process's. Throws `std::system_error` if their thread cannot be started.
Timers& current_timers();

}  // namespace rouse::detail
