#pragma once

#include <rouse/core/future.hpp>

namespace rouse {
namespace detail {

template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Borrowed {
 public:
  explicit Borrowed(F& future) noexcept : future_(&future) {}
  Poll<OutputOf<F>> poll(Context& cx) { return future_->poll(cx); }
  void describe(Inspector& inspector) const { rouse::describe(*future_, inspector); }

 private:
  F* future_;
};

}  // namespace detail

/// Lends a future to a combinator, for one round of a `select` loop, say.
///
/// Cancel safety: the future stays as it is, and can be awaited again. Its owner must finish or drain it if it is one
/// that needs draining, and cannot once it is cancelled itself: put such a future in a task, and borrow the handle.
template <Future F>
detail::Borrowed<F> borrow(F& future) noexcept {
  return detail::Borrowed<F>(future);
}

}  // namespace rouse
