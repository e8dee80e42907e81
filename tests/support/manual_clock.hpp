#pragma once

#include <cstddef>
#include <limits>
#include <utility>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/detail/time/timers.hpp>

#include "time/wheel.hpp"

namespace rouse::test {

/// A clock that moves only when the test says so. While it lives, it replaces the clock of the thread that made it. Its
/// timers are on a real wheel. Declare the clock before the futures that use it.
class ManualClock final : public detail::Timers {
 public:
  /// Moves the clock on, and calls the wakers of the timers that are due.
  void advance(Duration length) {
    now_ = length.after(now_);
    std::size_t steps = std::numeric_limits<std::size_t>::max();
    while (detail::TimerEntry* entry = wheel_.take_due(now_, steps)) {
      --armed_;
      Waker waker(entry->waker);
      entry->fired = true;
      waker.wake();
    }
  }

  /// The number of timers that are set.
  int armed() const noexcept { return armed_; }

  Clock::time_point now() noexcept override { return now_; }

  void arm(detail::TimerEntry& entry, Waker waker, Clock::time_point now) noexcept override {
    entry.waker = detail::WakerAccess::detach(std::move(waker));
    entry.fired = false;
    wheel_.insert(entry, now);
    ++armed_;
  }

  Waker disarm(detail::TimerEntry& entry) noexcept override {
    if (entry.fired) return {};
    wheel_.remove(entry);
    --armed_;
    return Waker(entry.waker);
  }

 private:
  Clock::time_point now_;
  int armed_ = 0;
  detail::Wheel wheel_;
  detail::Override<detail::Timers*> installed_{detail::thread_context().services.timers, this};
};

}  // namespace rouse::test
