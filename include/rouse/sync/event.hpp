#pragma once

#include <source_location>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse {

/// A flag that any number of tasks can wait for. An event must outlive its waiters, but a waiter that has been
/// released may destroy the event even before `set` has returned.
class Event {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  /// The future of `wait`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Event& event) noexcept : waiting_(event) {}
    Poll<void> poll(Context& cx) noexcept;
    void describe(Inspector& inspector) const { waiting_.describe(inspector, "an Event", "Event"); }

   private:
    detail::Waiting<Event, &Event::withdraw> waiting_;
  };

  constexpr Event(detail::MadeAt made = std::source_location::current()) noexcept : made_at_(made.place) {}

  /// Sets the flag and releases every waiter, even if `reset` is called before the waiters run.
  void set() noexcept;
  /// Clears the flag.
  void reset() noexcept;
  /// True if the flag is set just now.
  bool is_set() const noexcept;

  /// Waits until the event is set.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Wait wait() noexcept ROUSE_LIFETIMEBOUND { return Wait(*this); }

 private:
  friend class detail::Waiting<Event, &Event::withdraw>;

  mutable detail::SpinLock lock_;
  bool set_ = false;
  detail::WaitList waiters_;
  std::source_location made_at_;
};

}  // namespace rouse
