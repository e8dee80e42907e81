#pragma once

#include <rouse/core/ambient.hpp>
#include <rouse/core/waker.hpp>

namespace rouse {

/// What a future is polled with. It lives for one poll: keep a copy of the waker, never the context.
class Context {
 public:
  /// For an executor of your own. Such a context has no budget.
  explicit Context(const Waker& waker) noexcept : waker_(&waker) {}
  explicit Context(const Waker&&) = delete;
  Context(const Waker& waker, detail::Ambient* executor) noexcept : waker_(&waker), executor_(executor) {}

  const Waker& waker() const noexcept { return *waker_; }

  /// For a combinator that wants to know which of its futures was woken. The budget stays shared.
  Context with_waker(const Waker& waker) const noexcept { return {waker, executor_}; }
  Context with_waker(const Waker&&) const = delete;

  /// Call this before doing work that could be ready for ever. False means that the task has had its turn: the waker
  /// has been called, and the future must do nothing and answer pending.
  [[nodiscard("when this is false, return rouse::pending")]] bool spend_budget() noexcept {
    if (executor_ == nullptr) return true;
    if (executor_->budget > 0) [[likely]] {
      --executor_->budget;
      return true;
    }
    executor_->budget = -1;
    waker_->wake_by_ref();
    return false;
  }

  /// Null under a foreign executor. Not for users.
  detail::Ambient* executor() const noexcept { return executor_; }

 private:
  const Waker* waker_;
  detail::Ambient* executor_ = nullptr;
};

}  // namespace rouse
