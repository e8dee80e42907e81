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

/// The callback of `from_callback`. It can be copied, and called from any thread, at any time. The first call counts,
/// and returns true.
template <class T = void>
class Completion {
 public:
  /// Not for users.
  explicit Completion(const std::shared_ptr<detail::CallbackState<T>>& state)
      : state_(state.get(), [state](auto*) { state->complete([] { return Result<T>(Errc::closed); }); }) {}

  template <class... Args>
    requires std::constructible_from<Value<T>, Args...>
  bool operator()(Args&&... args) const noexcept {
    return complete([&] { return Result<T>(std::in_place, std::forward<Args>(args)...); });
  }

  bool fail(std::error_code error) const noexcept {
    return complete([&] { return Result<T>(error); });
  }

  /// The future throws it. If that is gone, it goes to the handler.
  bool fail(const std::exception_ptr& exception) const noexcept {
    return complete([&]() -> Result<T> {
      if (!exception) detail::throw_usage_error("Completion::fail() was given an empty exception_ptr");
      std::rethrow_exception(exception);
    });
  }

 private:
  template <class Make>
  bool complete(Make make) const noexcept {
    // The waiter may destroy this very object as soon as it sees the result.
    const auto state = state_;
    return state && state->complete(make);
  }

  std::shared_ptr<detail::CallbackState<T>> state_;
};

/// Adapts an API that takes a callback. The first poll calls `start(Completion<T>)`, and the future gives a `Result<T>`
/// of what that is called with, or `Errc::closed` once every copy of it is destroyed uncalled.
///
/// Cancel safety: it does not wait for the callback, which does no harm when it comes. The operation itself goes on, so
/// it must not borrow from the caller, unless this future is in a `shield`.
template <class T = void, class Start>
  requires std::invocable<std::decay_t<Start>&, Completion<T>>
auto from_callback(Start&& start) {
  return detail::FromCallback<T, std::decay_t<Start>, detail::is_fragile_closure<Start>>(std::forward<Start>(start));
}

}  // namespace rouse
