// Turns `Work` into a future. Each `W` in this file satisfies the concept `Work`.
#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/undrained.hpp>

namespace rouse::detail {

/// A future that calls `Fn` at its first poll, and from then on stands for the future that the call returned.
template <class Fn>
class Deferred {
  using Returned = std::remove_cvref_t<std::invoke_result_t<Fn&>>;

 public:
  explicit Deferred(Fn make) : make_(std::forward<Fn>(make)) {}
  // A future is only moved before its first poll, so `other.future_` is still empty.
  Deferred(Deferred&& other) noexcept(std::is_nothrow_move_constructible_v<Fn>)
      : make_(std::forward<Fn>(other.make_)) {}

  Poll<OutputOf<Returned>> poll(Context& cx) {
    if (!future_) future_.emplace(make_);
    return future_->future.poll(cx);
  }

  Drain<OutputOf<Returned>> poll_cancel(Context& cx) {
    if (!future_) return std::nullopt;
    return rouse::poll_cancel(future_->future, cx);
  }

  Undrained undrained_part() noexcept { return future_ ? detail::undrained_part(future_->future) : Undrained(); }

  void describe(Inspector& inspector) const {
    if (future_) rouse::describe(future_->future, inspector);
  }

 private:
  /// Constructs the future in place from the call, so that the future need not be movable.
  struct CallResult {
    explicit CallResult(Fn& make) : future(make()) {}
    Returned future;
  };

  Fn make_;
  std::optional<CallResult> future_;
};

/// Stands for a future that lives elsewhere. Unlike `Borrowed`, it also forwards `poll_cancel`.
template <class F>
class InPlace {
 public:
  explicit InPlace(F& future) noexcept : future_(&future) {}
  Poll<OutputOf<F>> poll(Context& cx) { return future_->poll(cx); }
  Drain<OutputOf<F>> poll_cancel(Context& cx) { return rouse::poll_cancel(*future_, cx); }
  void describe(Inspector& inspector) const { rouse::describe(*future_, inspector); }

 private:
  F* future_;
};

/// The future that owns a copy of the work.
template <class W>
using FutureOf = std::conditional_t<Future<W>, std::decay_t<W>, Deferred<std::decay_t<W>>>;

/// `FutureOf` for a combinator, which refuses a future that is an lvalue.
template <class W>
using OwnedFutureOf = FutureOf<typename Owned<std::conditional_t<Future<W>, W, std::decay_t<W>>>::Type>;

/// True if the work is, or was built from, a temporary closure that the compiler would miscompile inside a `co_await`
/// expression. See closure_guard.hpp.
template <class W>
inline constexpr bool is_miscompiled_work =
    Future<W> ? FromMiscompiledClosure<W> && !std::is_reference_v<W> : is_miscompiled_closure<W>;

/// `FutureOf` for a caller that outlives the work, and so can use an lvalue in place.
template <class W>
using BorrowingFutureOf =
    std::conditional_t<!std::is_lvalue_reference_v<W>, FutureOf<W>,
                       std::conditional_t<Future<W>, InPlace<std::remove_reference_t<W>>, Deferred<W>>>;

}  // namespace rouse::detail
