#include <rouse/time/interval.hpp>

#include <stdexcept>
#include <utility>

namespace rouse {

Interval::Interval(Sleep first, Duration period, MissedTicks missed)
    : next_(std::move(first)), period_(period), missed_(missed) {
  if (period.get() == Clock::duration::zero()) throw std::invalid_argument("an interval's period must be positive");
}

Poll<Clock::time_point> Interval::poll_tick(Context& cx) {
  if (next_.poll(cx).is_pending()) return pending;

  const Clock::time_point due = next_.deadline();
  Clock::time_point base = due;
  if (missed_ != MissedTicks::burst) {
    const Clock::time_point now = Clock::now();
    if (now - due >= period()) base = missed_ == MissedTicks::delay ? now : now - (now - due) % period();
  }
  next_.reset(period_.after(base));
  return due;
}

}  // namespace rouse
