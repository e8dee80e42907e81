#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse {

/// Tells tasks to look at some state again, as a condition variable does. It must outlive its waiters.
class Notify {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Notify& notify) noexcept : waiting_(notify), broadcasts_seen_(notify.broadcasts_) {}
    Poll<void> poll(Context& cx) noexcept;
    void describe(Inspector& inspector) const { inspector.waits_for("a Notify"); }

   private:
    detail::Waiting<Notify, &Notify::withdraw> waiting_;
    std::uint64_t broadcasts_seen_;
  };

  /// Lets one waiter through. If there is none, one notification is kept for the next.
  void notify_one() noexcept;
  /// Lets through every `wait()` that has been called, polled or not, and keeps nothing. So call `wait()`, then check
  /// the state, and then await.
  void notify_all() noexcept;

  /// Cancel safety: a cancelled call had no effect. A `notify_one` that was meant for it goes to the next.
  Wait wait() noexcept { return Wait(*this); }

 private:
  void forget_waiter(detail::Locked& locked) noexcept;

  detail::SpinLock lock_;
  detail::Permits notifications_{lock_, 0};
  std::size_t waiters_ = 0;
  std::atomic<std::uint64_t> broadcasts_ = 0;
};

}  // namespace rouse
