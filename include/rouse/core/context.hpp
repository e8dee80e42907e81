#pragma once

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/poll_state.hpp>
#include <rouse/detail/core/waker_access.hpp>

namespace rouse {

/// The argument of `poll`, which carries the waker and the budget. A context lives for one poll, so a future keeps a
/// copy of the waker and never the context.
class Context {
 public:
  /// Makes a context for an executor of your own. Such a context has no budget.
  explicit Context(const Waker& waker) noexcept : waker_(&waker) {}
  explicit Context(const Waker&&) = delete;
  /// Not for users.
  Context(const Waker& waker, detail::PollState* poll, bool is_unwinding = false) noexcept
      : waker_(&waker), poll_(poll), is_unwinding_(is_unwinding) {}

  /// The waker that asks for the next poll.
  const Waker& waker() const noexcept { return *waker_; }

  /// Returns a copy of this context with another waker, for a combinator that wants to know which of its futures was
  /// woken. Everything else carries over, such as the budget.
  Context with_waker(const Waker& waker) const noexcept { return {waker, poll_, is_unwinding_}; }
  Context with_waker(const Waker&&) const = delete;

  /// Spends one unit of the poll's budget. Call this before doing work that could be ready for ever. A result of false
  /// means that the task has had its turn: the waker has already been called, and the future must do nothing and answer
  /// pending.
  [[nodiscard("when this is false, return rouse::pending"), gnu::always_inline]] bool spend_budget() noexcept {
    if (poll_ == nullptr) return true;
    if (poll_->budget > 0) [[likely]] {
      --poll_->budget;
      return true;
    }
    poll_->budget = -1;
    waker_->wake_by_ref();
    return false;
  }

  /// Not for users. Returns true if the context comes from a coroutine or a fiber that is draining the future that it
  /// waits for, and will unwind afterwards. Futures ask `detail::is_unwinding`, which also covers a fresh context.
  bool is_unwinding() const noexcept { return is_unwinding_; }
  /// Not for users.
  Context with_unwinding(bool is_unwinding) const noexcept { return {*waker_, poll_, is_unwinding}; }

  /// Not for users. Returns null if the context does not come from one of rouse's executors.
  detail::PollState* poll_state() const noexcept { return poll_; }

 private:
  friend class YieldIfDue;

  const Waker* waker_;
  detail::PollState* poll_ = nullptr;
  bool is_unwinding_ = false;
  /// How many calls of `yield_if_due` may skip the clock. The count would be slower to reach in the poll state.
  int calls_until_reading_ = 0;
};

}  // namespace rouse
