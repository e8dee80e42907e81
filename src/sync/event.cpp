#include <rouse/sync/event.hpp>

namespace rouse {

using detail::Locked;

Poll<void> Event::Wait::poll(Context& cx) noexcept {
  if (!cx.spend_budget()) return pending;
  Event& event = *waiting_.primitive;
  detail::Waiter& waiter = waiting_.waiter;
  Locked locked(event.lock_);
  // Only set() unlinks a waiter that is still waiting, so such a waiter is released even if reset() has followed.
  if (event.set_ || (waiter.is_waiting && !waiter.is_linked())) {
    event.waiters_.leave(waiter);
    return ready;
  }
  event.waiters_.wait(waiter, cx.waker(), locked);
  return pending;
}

void Event::withdraw(detail::Waiter& waiter) noexcept {
  const Locked locked(lock_);
  waiters_.leave(waiter);
}

void Event::set() noexcept {
  Locked locked(lock_);
  set_ = true;
  waiters_.wake_all(locked);
}

void Event::reset() noexcept {
  const Locked locked(lock_);
  set_ = false;
}

bool Event::is_set() const noexcept {
  const Locked locked(lock_);
  return set_;
}

}  // namespace rouse
