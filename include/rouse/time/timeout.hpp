#pragma once

#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/closure_guard.hpp>
#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse {
namespace detail {

template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Timeout {
  using Inner = OutputOf<F>;
  using Output = std::conditional_t<is_result<Inner>, Inner, Result<Inner>>;

 public:
  static constexpr bool from_fragile_closure = FromFragileClosure<F>;

  template <class Limit>
  Timeout(Limit limit, F&& future) : timer_(limit), future_(std::in_place, std::move(future)) {}

  Poll<Output> poll(Context& cx) {
    if (!future_) throw_usage_error("a timeout was polled again after it had finished");
    if (!giving_up_) {
      std::optional<Clock::time_point> now;
      if (timer_.counts_from_first_poll_) now = timer_.start();

      auto answer = future_->poll(cx);
      if (answer.is_ready()) return finish(take_value(answer));
      if (!timer_.check(cx.waker(), now)) return pending;
    }
    auto drained = poll_cancel(cx);
    if (drained.is_pending()) return pending;
    if (auto late = drained.take()) return std::move(*late);
    return Output(Errc::elapsed);
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!future_) return std::nullopt;
    giving_up_ = true;
    timer_.stop();
    auto drained = rouse::poll_cancel(*future_, cx);
    if (drained.is_pending()) return pending;
    if (auto late = drained.take()) return std::optional<Output>(std::in_place, finish(std::move(*late)));
    future_.reset();
    return std::nullopt;
  }

  void describe(Inspector& inspector) const {
    if (future_) rouse::describe(*future_, inspector);
  }

 private:
  Output finish([[maybe_unused]] Value<Inner>&& value) {
    timer_.stop();
    future_.reset();
    if constexpr (std::is_void_v<Inner>) {
      return {};
    } else if constexpr (is_result<Inner>) {
      return std::move(value);
    } else {
      return Output(std::in_place, std::move(value));
    }
  }

  Sleep timer_;
  std::optional<F> future_;
  bool giving_up_ = false;
};

}  // namespace detail

/// The future's result as a `Result`, or `Errc::elapsed` if `limit` passes first, counted from the first poll. A
/// `Result` is not wrapped twice. The future is polled at least once.
///
/// Cancel safety: that of the future. At the deadline it is drained and destroyed, and if it finishes during the drain,
/// that is the result.
template <Future F>
auto timeout(Duration limit, F&& future) {
  return detail::Timeout<typename detail::Owned<F>::Type>(limit, std::forward<F>(future));
}

/// `timeout` with a deadline. Cancel safety: as `timeout`.
template <Future F>
auto timeout_at(Deadline deadline, F&& future) {
  return detail::Timeout<typename detail::Owned<F>::Type>(deadline, std::forward<F>(future));
}

}  // namespace rouse
