#pragma once

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/wait_list.hpp>

namespace rouse {

/// A flag that any number of tasks can wait for. It must outlive its waiters; one that it has released may destroy it.
class Event {
  void withdraw(detail::Waiter& waiter) noexcept;

 public:
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Wait {
   public:
    explicit Wait(Event& event) noexcept : waiting_(event) {}
    Poll<void> poll(Context& cx) noexcept;
    void describe(Inspector& inspector) const { inspector.waits_for("an Event"); }

   private:
    detail::Waiting<Event, &Event::withdraw> waiting_;
  };

  /// Releases every waiter, even if `reset` comes before they run.
  void set() noexcept;
  void reset() noexcept;
  bool is_set() const noexcept;

  /// Ready while it is set. Cancel safety: a cancelled call had no effect.
  Wait wait() noexcept { return Wait(*this); }

 private:
  mutable detail::SpinLock lock_;
  bool set_ = false;
  detail::WaitList waiters_;
};

}  // namespace rouse
