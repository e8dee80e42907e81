#include <rouse/time/sleep.hpp>

#include <utility>

#include <rouse/detail/core/assertion.hpp>

#include "thread/tls_context.hpp"
#include "time/core_timers.hpp"
#include "time/timer_thread.hpp"

namespace rouse {

Clock::time_point Clock::now() noexcept {
  if (detail::Timers* timers = detail::tls_context.services.timers) [[unlikely]]
    return timers->now();
  return detail::system_time();
}

void detail::refuse_real_time_in_simulation() {
  if (thread_context().services.simulation == nullptr) return;
  throw_usage_error("a deadline from steady_clock means nothing in a simulation's time: use rouse::Clock::now()");
}

detail::Timers& detail::current_timers() {
  const Services& here = tls_context.services;
  if (here.core_timers) return here.core_timers->get();
  return here.timers ? *here.timers : common_timers();
}

Poll<void> Sleep::poll(Context& cx) {
  if (check(cx.waker()) && cx.spend_budget()) return ready;
  return pending;
}

Clock::time_point Sleep::start() noexcept {
  const Clock::time_point now = Clock::now();
  ROUSE_ASSERT(counts_from_first_poll_ && armed_in_ == nullptr, "a sleep is started once, before its timer is armed");
  counts_from_first_poll_ = false;
  entry_.deadline = Duration(entry_.deadline.time_since_epoch()).after(now);
  return now;
}

bool Sleep::check(const Waker& waker) {
  const Clock::time_point now = counts_from_first_poll_ ? start() : Clock::now();
  if (now >= entry_.deadline) {
    stop();
    return true;
  }

  detail::Timers& timers = detail::current_timers();
  // The timer can stay as it is if it is armed with the same waker, and has not fired. A timer that has fired since the
  // clock was read has given up its reference to the waker. An equal address could then belong to another task or
  // thread, so the timer is armed again. So is a timer whose task has moved to another core.
  if (armed_in_ == &timers && entry_.waker == detail::WakerAccess::target(waker) && !entry_.fired) return false;
  stop();
  ROUSE_ASSERT(!counts_from_first_poll_, "a timer is armed only with an absolute deadline");
  armed_in_ = &timers;
  timers.arm(entry_, waker, now);
  return false;
}

// Every `timeout` that waits comes here, so the function is flattened to save the calls inside it.
[[gnu::flatten]] void Sleep::arm(const Waker& waker, Clock::time_point now) {
  armed_in_ = &detail::current_timers();
  armed_in_->arm(entry_, waker, now);
}

Waker Sleep::disarm() noexcept { return std::exchange(armed_in_, nullptr)->disarm(entry_); }

void Sleep::reset(Deadline deadline) noexcept {
  counts_from_first_poll_ = false;
  take_over_timer(*this, deadline.get());
}

void Sleep::take_over_timer(Sleep& other, Clock::time_point deadline) noexcept {
  detail::Timers* timers = other.armed_in_;
  Waker waiter = timers ? other.disarm() : Waker();
  entry_.deadline = deadline;
  if (!waiter) return;  // no task waits, or a wake is on its way and the next poll will arm the timer
  armed_in_ = timers;
  timers->arm(entry_, std::move(waiter), timers->now());
}

Clock::time_point Sleep::deadline() const noexcept {
  return counts_from_first_poll_ ? Duration(entry_.deadline.time_since_epoch()).after(Clock::now()) : entry_.deadline;
}

}  // namespace rouse
