#include <rouse/sync/notify.hpp>

#include <algorithm>
#include <utility>

#include <rouse/detail/thread/executor.hpp>

#include "thread/tls_context.hpp"

namespace rouse {

using detail::Locked;

Poll<void> Notify::Wait::poll(Context& cx) noexcept {
  if (!cx.spend_budget() || take_or_wait(cx.waker()) == Notification::none) return pending;
  return ready;
}

Notify::Notification Notify::Wait::take_or_wait(const Waker& waker) noexcept {
  Notify& notify = *waiting_.primitive;
  detail::Waiter& waiter = waiting_.waiter;
  Locked locked(notify.lock_);
  if (!waiter.is_waiting) ++notify.waiters_;
  const std::uint64_t broadcasts = notify.broadcasts_;
  const bool has_broadcast = std::exchange(broadcasts_seen_, broadcasts) != broadcasts;
  if (has_broadcast) {
    notify.notifications_.leave(waiter, locked);
  } else if (!notify.notifications_.take_or_wait(1, waiter, waker, locked)) {
    return Notification::none;
  }
  notify.forget_waiter(locked);
  return has_broadcast ? Notification::from_notify_all : Notification::from_notify_one;
}

// The future misses each `notify_all` that comes before this call, so other tasks must be able to run just here.
// The function is not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] Notify::Wait Notify::wait() noexcept {
  if (const detail::Services& services = detail::tls_context.services; services.simulation) [[unlikely]]
    services.executor->offer_preemption();
  return Wait(*this);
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
