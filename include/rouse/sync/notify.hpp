#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse {

/// Tells tasks to look at some state again, as a condition variable does. A `Notify` must outlive its waiters.
class Notify {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  /// The future of `wait`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Notify& notify) noexcept : waiting_(notify), broadcasts_seen_(notify.broadcasts_) {}
    Poll<void> poll(Context& cx) noexcept;
    void describe(Inspector& inspector) const { inspector.waits_for("a Notify"); }

   private:
    detail::Waiting<Notify, &Notify::withdraw> waiting_;
    std::uint64_t broadcasts_seen_;
  };

  /// Releases one waiter. If there is no waiter, a single notification is kept for the next `wait`.
  void notify_one() noexcept;
  /// Releases every future that `wait` has returned so far, polled or not, and keeps no notification. To miss no
  /// change, call `wait()`, then check the state, and then await the future.
  void notify_all() noexcept;

  /// Waits for a notification.
  ///
  /// Cancel safety: a cancelled call had no effect. A `notify_one` that was meant for it goes to the next waiter.
  Wait wait() noexcept { return Wait(*this); }

 private:
  void forget_waiter(detail::Locked& locked) noexcept;

  detail::SpinLock lock_;
  detail::Permits notifications_{lock_, 0};
  std::size_t waiters_ = 0;
  std::atomic<std::uint64_t> broadcasts_ = 0;  ///< Counts `notify_all`. `wait` reads it without the lock.
};

}  // namespace rouse
