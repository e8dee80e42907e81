#pragma once

#include <atomic>
#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/latch.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {
namespace detail {

/// Takes an exception that comes after its future is gone to that future's runtime, from any thread.
class LateReport {
 public:
  void address_to_current_task() noexcept;
  void send(std::exception_ptr exception) const noexcept;

 private:
  std::shared_ptr<const ExceptionHandler> handler_;
  std::source_location spawned_at_;
};

template <class T>
struct CallbackState {
  /// The future and the first call each say when they are done. Copies of the callback may live much longer.
  void leave() noexcept {
    if (!one_has_left.exchange(true)) return;
    if (std::exception_ptr exception = outcome.take_exception()) late.send(std::move(exception));
  }

  template <class Make>
  bool complete(Make make) noexcept {
    if (claimed.exchange(true)) return false;
    try {
      outcome.set_value_from(make);
    } catch (...) {
      outcome.set_exception(std::current_exception());
    }
    done.open();
    leave();
    return true;
  }

  std::atomic<bool> claimed = false;
  std::atomic<bool> one_has_left = false;
  Outcome<Result<T>> outcome;
  Latch done;
  LateReport late;
};

}  // namespace detail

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

namespace detail {

template <class T, class Start, bool fragile>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] FromCallback {
 public:
  static constexpr bool from_fragile_closure = fragile;

  explicit FromCallback(Start start) : start_(std::move(start)) {}
  FromCallback(FromCallback&&) noexcept(std::is_nothrow_move_constructible_v<Start>) = default;
  ~FromCallback() {
    if (!state_) return;
    const bool was_called = state_->done.poll(Waker());
    if (!was_called || state_->outcome.has_exception()) state_->late.address_to_current_task();
    state_->leave();
  }

  Poll<Result<T>> poll(Context& cx) {
    if (!state_) {
      if (!cx.spend_budget()) return pending;
      state_ = std::make_shared<CallbackState<T>>();
      start_(Completion<T>(state_));
    }
    if (!state_->done.poll(cx.waker())) return pending;
    if (state_->outcome.is_empty()) throw_usage_error("from_callback was polled again after it had finished");
    return state_->outcome.extract();
  }

  Drain<Result<T>> poll_cancel(Context&) {
    if (!state_ || !state_->done.poll(Waker())) return std::nullopt;
    return state_->outcome.take_drained();
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a callback"); }

 private:
  Start start_;
  std::shared_ptr<CallbackState<T>> state_;
};

}  // namespace detail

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
