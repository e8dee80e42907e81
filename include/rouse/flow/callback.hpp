#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/flow/callback.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

/// The callback that `from_callback` hands out. A completion can be copied, and called from any thread at any time.
/// Only the first call of `operator()` or `fail`, on any copy, has an effect. That call returns true, and later calls
/// return false.
template <class T = void>
class Completion {
 public:
  /// Not for users.
  explicit Completion(const std::shared_ptr<detail::CallbackState<T>>& state)
      : state_(state.get(), [state](auto*) { state->complete([] { return Result<T>(Errc::closed); }); }) {}

  /// Makes the future give the value `T(args...)`.
  template <class... Args>
    requires std::constructible_from<Value<T>, Args...>
  bool operator()(Args&&... args) const noexcept {
    return complete([&] { return Result<T>(std::in_place, std::forward<Args>(args)...); });
  }

  /// Makes the future give a `Result` that holds `error`.
  bool fail(std::error_code error) const noexcept {
    return complete([&] { return Result<T>(error); });
  }

  /// Makes the future throw `exception`. If the future is gone, the exception goes to the handler for unhandled
  /// exceptions.
  bool fail(const std::exception_ptr& exception) const noexcept {
    return complete([&]() -> Result<T> {
      if (!exception) detail::throw_usage_error("Completion::fail() was given an empty exception_ptr");
      std::rethrow_exception(exception);
    });
  }

 private:
  template <class Make>
  bool complete(Make make) const noexcept {
    // The state is copied because the waiter may destroy this `Completion` as soon as it sees the result.
    const auto state = state_;
    return state && state->complete(make);
  }

  std::shared_ptr<detail::CallbackState<T>> state_;
};

/// Adapts an API that takes a callback. The first poll of the returned future calls `start(Completion<T>)`. Awaiting
/// the future gives a `Result<T>` that holds what the completion was called with.
///
/// Errors: the code that is given to `Completion::fail`, or `Errc::closed` once every copy of the completion has been
/// destroyed without a call. The future throws an exception from `start`, or one that is given to `fail`.
///
/// Cancel safety: a cancelled future does not wait for the callback, and a late callback does no harm. The operation
/// itself goes on, so the operation must not borrow from the caller unless the future is in a `shield`.
///
/// Needs draining: no, but the form without a `cancel` gives, in its drain, a result that has already arrived.
template <class T = void, class Start>
  requires std::invocable<std::decay_t<Start>&, Completion<T>>
auto from_callback(Start&& start) {
  return detail::FromCallback<T, std::decay_t<Start>, detail::is_miscompiled_closure<Start>>(
      std::forward<Start>(start));
}

/// As above, for an operation that `cancel()` asks to end early. If `start` throws, it must have started nothing.
///
/// Errors: as above.
///
/// Cancel safety: if the operation has started and has not called back, the drain calls `cancel()` once. It then waits
/// until the completion is called or its last copy is destroyed, so the operation may borrow. The drain gives a value
/// or an exception that arrives all the same, but takes an error code as the answer to `cancel()`, and drops it.
/// `cancel` may call the completion itself, and must allow for an operation that is just ending on another thread. If
/// `cancel` throws, the exception goes to the handler for unhandled exceptions, and the drain still waits.
///
/// Needs draining: yes, with a `cancel`, from the start of the operation until it calls back.
template <class T = void, class Start, class Cancel>
  requires std::invocable<std::decay_t<Start>&, Completion<T>> && std::invocable<std::decay_t<Cancel>&>
auto from_callback(Start&& start, Cancel&& cancel) {
  static_assert(!Future<std::invoke_result_t<std::decay_t<Cancel>&>>,
                "cancel must not return a future, which would never run: spawn that future inside cancel");
  constexpr bool miscompiled = detail::is_miscompiled_closure<Start> || detail::is_miscompiled_closure<Cancel>;
  return detail::FromCancellableCallback<T, std::decay_t<Start>, std::decay_t<Cancel>, miscompiled>(
      std::forward<Start>(start), std::forward<Cancel>(cancel));
}

}  // namespace rouse
