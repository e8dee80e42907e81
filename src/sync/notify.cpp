#include <rouse/sync/notify.hpp>

#include <algorithm>

namespace rouse {

using detail::Locked;

Poll<void> Notify::Wait::poll(Context& cx) noexcept {
  if (!cx.spend_budget()) return pending;
  Notify& notify = *waiting_.primitive;
  detail::Waiter& waiter = waiting_.waiter;
  Locked locked(notify.lock_);
  if (!waiter.is_waiting) ++notify.waiters_;
  if (notify.broadcasts_ != broadcasts_seen_) {
    notify.notifications_.leave(waiter, locked);
  } else if (!notify.notifications_.take_or_wait(1, waiter, cx.waker(), locked)) {
    return pending;
  }
  notify.forget_waiter(locked);
  return ready;
}

void Notify::withdraw(detail::Waiter& waiter) noexcept {
  Locked locked(lock_);
  notifications_.leave(waiter, locked);
  forget_waiter(locked);
}

// A Notify keeps at most one notification for each waiter, or a single notification if there is no waiter. So when a
// waiter leaves, a notification may have to go with it.
void Notify::forget_waiter(Locked& locked) noexcept {
  ROUSE_ASSERT(waiters_ > 0, "a waiter is counted from its first poll until it leaves");
  if (notifications_.available() > std::max<std::size_t>(--waiters_, 1)) notifications_.try_take(1, locked);
}

void Notify::notify_one() noexcept {
  Locked locked(lock_);
  if (notifications_.available() < std::max<std::size_t>(waiters_, 1)) notifications_.give(1, locked);
}

void Notify::notify_all() noexcept {
  Locked locked(lock_);
  ++broadcasts_;
  notifications_.wake_all(locked);
}

}  // namespace rouse
