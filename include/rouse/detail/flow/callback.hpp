// The future of `from_callback` and the copies of its `Completion` share a `CallbackState`, from any threads. Only the
// call that sets `claimed` writes the outcome, and the future reads the outcome only after `done` has opened. The
// future writes `late` before its `release`, and the side that calls `release` second may touch everything.
#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/sync/latch.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

template <class T>
class Completion;

namespace detail {

/// Delivers an exception that arrives after its future is gone to the runtime of that future. `send` may be called from
/// any thread.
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
  /// The future and the first call of the callback each call this when they are done, and the second of them empties
  /// the outcome. The destructor would be too late for that, because copies of the callback may live much longer.
  void release() noexcept {
    if (!was_released_once.exchange(true)) return;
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
    release();
    return true;
  }

  std::atomic<bool> claimed = false;
  std::atomic<bool> was_released_once = false;
  Outcome<Result<T>> outcome;
  Latch done;
  LateReport late;
};

/// The future that `from_callback` returns.
template <class T, class Start, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] FromCallback {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  explicit FromCallback(Start start) : start_(std::move(start)) {}
  FromCallback(FromCallback&&) noexcept(std::is_nothrow_move_constructible_v<Start>) = default;
  ~FromCallback() {
    if (!state_) return;
    const bool was_called = state_->done.poll(Waker());
    if (!was_called || state_->outcome.has_exception()) state_->late.address_to_current_task();
    state_->release();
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

 protected:
  bool has_started() const noexcept { return state_ != nullptr; }
  bool was_called(const Waker& waker) noexcept { return state_->done.poll(waker); }

 private:
  Start start_;
  std::shared_ptr<CallbackState<T>> state_;
};

/// The future that `from_callback` returns for an operation that can be cancelled.
template <class T, class Start, class Cancel, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] FromCancellableCallback
    : public FromCallback<T, Start, miscompiled> {
  using Base = FromCallback<T, Start, miscompiled>;

 public:
  FromCancellableCallback(Start start, Cancel cancel) : Base(std::move(start)), cancel_(std::move(cancel)) {}
  FromCancellableCallback(FromCancellableCallback&&) = default;
  ~FromCancellableCallback() { detail::drain_if_under_way(*this); }

  Poll<Result<T>> poll(Context& cx) {
    under_way_.close();  // It stays closed if the poll throws.
    Poll<Result<T>> answer = Base::poll(cx);
    if (answer.is_pending() && this->has_started()) under_way_.open();
    return answer;
  }

  Drain<Result<T>> poll_cancel(Context& cx) {
    if (!under_way_.is_open()) return std::nullopt;
    if (!was_cancelled_ && !this->was_called(Waker())) cancel();
    if (!this->was_called(cx.waker())) return pending;
    under_way_.close();
    Drain<Result<T>> answer = Base::poll_cancel(cx);
    // An error is how an operation confirms that it was cancelled. As a result, it would hide a timeout.
    if (was_cancelled_ && !answer.ready_value()->has_value()) answer.ready_value().reset();
    return answer;
  }

  Undrained undrained_part() const noexcept { return under_way_.undrained_part("callback operation"); }

 private:
  /// The drain cannot end with an exception from `cancel_`, because the operation may still be borrowing.
  void cancel() noexcept {
    was_cancelled_ = true;
    try {
      static_cast<void>(std::invoke(cancel_));
    } catch (...) {
      report_here(std::current_exception());
    }
  }

  Cancel cancel_;
  bool was_cancelled_ = false;
  DrainGuard under_way_;
};

}  // namespace detail
}  // namespace rouse
