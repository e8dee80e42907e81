#pragma once

#include <rouse/core/future.hpp>

namespace rouse::detail {

/// The future that `borrow` returns. It has no `poll_cancel`, so a cancellation does not reach the borrowed future.
template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Borrowed {
 public:
  explicit Borrowed(F& future) noexcept : future_(&future) {}
  Poll<OutputOf<F>> poll(Context& cx) { return future_->poll(cx); }
  void describe(Inspector& inspector) const { rouse::describe(*future_, inspector); }

 private:
  F* future_;
};

}  // namespace rouse::detail
