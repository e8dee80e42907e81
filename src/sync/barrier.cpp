#include <rouse/sync/barrier.hpp>

#include <stdexcept>

namespace rouse {

using detail::Locked;

Barrier::Barrier(std::size_t parties, detail::MadeAt made) : parties_(parties), made_at_(made.place) {
  if (parties == 0) throw std::invalid_argument("a Barrier needs at least one party");
}

// A waiter stays in the list from its arrival until its round is complete. A waiter that is waiting but unlinked has
// therefore been released.
Poll<bool> Barrier::Wait::poll(Context& cx) noexcept {
  if (!cx.spend_budget()) return pending;
  Barrier& barrier = *waiting_.primitive;
  detail::Waiter& waiter = waiting_.waiter;
  Locked locked(barrier.lock_);
  if (waiter.is_waiting && !waiter.is_linked()) {
    barrier.waiters_.leave(waiter);
    return false;
  }
  if (!waiter.is_waiting && ++barrier.arrived_ == barrier.parties_) {
    barrier.arrived_ = 0;
    barrier.waiters_.wake_all(locked);
    return true;
  }
  barrier.waiters_.wait(waiter, cx.waker(), locked);
  return pending;
}

Drain<bool> Barrier::Wait::poll_cancel(Context&) noexcept {
  if (!waiting_.waiter.is_waiting || waiting_.primitive->take_back_arrival(waiting_.waiter)) return std::nullopt;
  return std::optional(false);
}

void Barrier::withdraw(detail::Waiter& waiter) noexcept { take_back_arrival(waiter); }

bool Barrier::take_back_arrival(detail::Waiter& waiter) noexcept {
  const Locked locked(lock_);
  const bool still_waits = waiter.is_linked();
  ROUSE_ASSERT(!still_waits || arrived_ > 0, "every waiter in the list counts as an arrival");
  if (still_waits) --arrived_;
  waiters_.leave(waiter);
  return still_waits;
}

}  // namespace rouse
