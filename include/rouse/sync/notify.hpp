#pragma once

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse {

/// Tells tasks to look at some state again, as a condition variable does. A `Notify` must outlive its waiters.
class Notify {
  void withdraw(detail::Waiter& waiter) noexcept;

  enum class Notification { none, from_notify_one, from_notify_all };

 public:
  /// The future of `wait`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Notify& notify) noexcept : waiting_(notify), broadcasts_seen_(notify.broadcasts_) {}
    Poll<void> poll(Context& cx) noexcept;
    void describe(Inspector& inspector) const { waiting_.describe(inspector, "a Notify", "Notify"); }

   private:
    friend Notify;

    /// Takes a notification and leaves the queue, or else joins the queue. It may be called again after either.
    Notification take_or_wait(const Waker& waker) noexcept;

    detail::Waiting<Notify, &Notify::withdraw> waiting_;
    std::uint64_t broadcasts_seen_;
  };

  /// The future of `wait_until`.
  template <class Predicate, bool miscompiled>
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] WaitUntil {
   public:
    static constexpr bool from_miscompiled_closure = miscompiled;

    WaitUntil(Notify& notify, Predicate predicate) : wait_(notify), predicate_(std::move(predicate)) {}

    // No wake is lost, because this future sleeps only after a test that it made while it was in the queue. Testing
    // first and queueing afterwards would not do: two calls of `notify_one` in between leave only one notification.
    Poll<void> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      if (!wait_.waiting_.waiter.is_waiting && test(Notification::none)) return ready;
      for (;;) {
        const Notification taken = wait_.take_or_wait(cx.waker());
        if (test(taken)) return ready;
        if (taken == Notification::none || !cx.spend_budget()) return pending;
      }
    }
    void describe(Inspector& inspector) const { wait_.describe(inspector); }

   private:
    /// Leaves the queue unless the predicate is false, since the future may live on after it has ended.
    bool test(Notification taken) {
      try {
        if (!predicate_()) return false;
      } catch (...) {
        wait_.waiting_.stop();
        if (taken == Notification::from_notify_one) wait_.waiting_.primitive->notify_one();
        throw;
      }
      wait_.waiting_.stop();
      return true;
    }

    Wait wait_;
    Predicate predicate_;
  };

  Notify(detail::MadeAt made = std::source_location::current()) noexcept : made_at_(made.place) {}

  /// Releases one waiter. If there is no waiter, a single notification is kept for the next `wait`.
  void notify_one() noexcept;
  /// Releases every future that `wait` has returned so far, polled or not, and keeps no notification. Every
  /// `wait_until` tests its predicate again.
  void notify_all() noexcept;

  /// Waits for a notification. To wait for some state, use `wait_until`, which cannot miss a change.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect. A `notify_one` that was meant for it goes to the next waiter.
  Wait wait() noexcept ROUSE_LIFETIMEBOUND;

  /// Waits until `predicate()` is true. Whoever makes it true must call `notify_one` or `notify_all` afterwards, and no
  /// wake is lost between the test and the wait. If the predicate is true at once, no notification is taken. A waiter
  /// whose predicate is false uses up the `notify_one` that woke it, so use `notify_all` if the predicates differ.
  ///
  /// The predicate is called without any lock, and any number of times, but never again after it has returned true.
  ///
  /// Errors: if the predicate throws, the caller gets the exception, and the notification goes to the next waiter.
  ///
  /// Cancel safety: a cancelled call has not seen its predicate return true. A `notify_one` that woke it, and after
  /// which it made no test, goes to the next waiter.
  template <class Predicate>
    requires std::predicate<std::decay_t<Predicate>&> && std::constructible_from<std::decay_t<Predicate>, Predicate>
  auto wait_until(Predicate&& predicate) ROUSE_LIFETIMEBOUND {
    using Future = WaitUntil<std::decay_t<Predicate>, detail::is_miscompiled_closure<Predicate>>;
    return Future(*this, std::forward<Predicate>(predicate));
  }

 private:
  friend class detail::Waiting<Notify, &Notify::withdraw>;

  void forget_waiter(detail::Locked& locked) noexcept;

  detail::SpinLock lock_;
  detail::Permits notifications_{lock_, 0};
  std::size_t waiters_ = 0;
  std::atomic<std::uint64_t> broadcasts_ = 0;  ///< Counts `notify_all`. `wait` reads it without the lock.
  std::source_location made_at_;
};

}  // namespace rouse
