#pragma once

#include <rouse/core/future.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse {

/// What an `Interval` does when a tick is taken so late that the next tick is due as well.
enum class MissedTicks {
  burst,  ///< Gives every missed tick at once. The count of ticks stays right.
  skip,   ///< Drops the missed ticks, and goes on at the next multiple of the period.
  delay,  ///< Drops the missed ticks, and goes on one whole period from now.
};

/// Ticks at a fixed rate. A tick that is taken a little late does not delay the later ticks.
class Interval {
 public:
  /// The future of `tick`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Tick {
   public:
    explicit Tick(Interval& interval) noexcept : interval_(&interval) {}
    Poll<Clock::time_point> poll(Context& cx) { return interval_->poll_tick(cx); }
    void describe(Inspector& inspector) const { inspector.waits_for("the tick of an interval"); }

   private:
    Interval* interval_;
  };

  /// Makes an interval whose first tick comes when `first` is ready. `interval` and `interval_at` are shorter.
  ///
  /// Errors: throws `std::invalid_argument` unless the period is positive.
  Interval(Sleep first, Duration period, MissedTicks missed);

  /// Waits for the next tick, and gives the time at which the tick was due. One task may wait at a time.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: no tick is lost.
  Tick tick() noexcept ROUSE_LIFETIMEBOUND { return Tick(*this); }
  /// The same as `tick`, under the name that makes an interval a `Stream`, which never ends.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: no tick is lost.
  Tick next() noexcept ROUSE_LIFETIMEBOUND { return tick(); }
  /// Polls for the next tick, as the future of `tick` does.
  Poll<Clock::time_point> poll_tick(Context& cx);

  /// Puts the next tick one period from now. After any kind of reset, the later ticks follow that tick a period apart,
  /// and a task that is waiting goes on waiting for it. No reset may run on one thread while another polls the
  /// interval.
  void reset() noexcept { next_.reset(period_); }
  /// Makes the next tick due now.
  void reset_immediately() noexcept { next_.reset(Duration::zero()); }
  /// Puts the next tick `delay` from now.
  void reset_after(Duration delay) noexcept { next_.reset(delay); }
  /// Puts the next tick at `deadline`. If that has passed, the ticks since then count as missed.
  void reset_at(Deadline deadline) noexcept { next_.reset(deadline); }

  /// The time between two ticks.
  Clock::duration period() const noexcept { return period_.get(); }

 private:
  Sleep next_;
  Duration period_;
  MissedTicks missed_;
};

/// Makes an `Interval` whose first tick comes one period after the first poll.
///
/// Errors: throws `std::invalid_argument` unless the period is positive.
inline Interval interval(Duration period, MissedTicks missed = MissedTicks::burst) {
  return {Sleep(period), period, missed};
}

/// Makes an `Interval` whose first tick comes at `first`, which may be now.
///
/// Errors: throws `std::invalid_argument` unless the period is positive.
inline Interval interval_at(Deadline first, Duration period, MissedTicks missed = MissedTicks::burst) {
  return {Sleep(first), period, missed};
}

}  // namespace rouse
