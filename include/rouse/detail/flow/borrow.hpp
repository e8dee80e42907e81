#pragma once

#include <cstdint>

#include <rouse/core/future.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// The future that `borrow` returns. It has no `poll_cancel`, so a cancellation does not reach the borrowed future.
template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Borrowed {
 public:
  explicit Borrowed(F& future) noexcept : future_(&future) {}

  // A timeout between the lender and this future cancels only the loan, so the borrowed future must not see it.
  Poll<OutputOf<F>> poll(Context& cx) {
    std::int64_t& here = poll_state_of(cx).deadline;
    const Override deadline(here, here > lenders_deadline_ ? here : lenders_deadline_);
    return future_->poll(cx);
  }

  void describe(Inspector& inspector) const { rouse::describe(*future_, inspector); }

 private:
  F* future_;
  std::int64_t lenders_deadline_ = thread_context().poll.deadline;
};

}  // namespace rouse::detail
