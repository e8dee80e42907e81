#pragma once

#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse {
namespace detail {

template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Timeout {
  using Inner = OutputOf<F>;
  using Output = std::conditional_t<is_result<Inner>, Inner, Result<Inner>>;

 public:
  static constexpr bool from_miscompiled_closure = FromMiscompiledClosure<F>;

  template <class Limit>
  Timeout(Limit limit, F&& future) : timer_(limit), future_(std::in_place, std::move(future)) {}

  [[gnu::always_inline]] Poll<Output> poll(Context& cx) {
    if (!future_) throw_usage_error("a timeout was polled again after it had finished");
    if (!giving_up_) {
      PollState* here = cx.poll_state();
      // The budget is whole after each wake.
      const bool is_budget_whole = here == nullptr || (here->budget == poll_budget && here->slice_end == 0);
      if (!is_budget_whole && entry_.must_yield(cx)) return pending;
      std::optional<Clock::time_point> now;
      if (timer_.counts_from_first_poll_) now = timer_.start();

      Poll<Inner> answer = is_budget_whole ? future_->poll(cx) : poll_with_own_budget(cx, *here);
      if (answer.is_ready()) return finish<Poll<Output>>(take_value(answer));
      try {
        if (!timer_.check(cx.waker(), now)) return pending;
      } catch (...) {
        timer_failure_ = std::current_exception();  // the future is under way, and has to be drained first
      }
    }
    return give_up(cx);
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!future_) return std::nullopt;
    giving_up_ = true;
    timer_.stop();
    auto drained = rouse::poll_cancel(*future_, cx);
    if (drained.is_pending()) return pending;
    if (auto& late = drained.ready_value()) return finish<Drain<Output>>(std::move(*late), std::in_place);
    future_.reset();
    return std::nullopt;
  }

  void describe(Inspector& inspector) const {
    if (future_) rouse::describe(*future_, inspector);
  }

 private:
  [[gnu::noinline]] Poll<Inner> poll_with_own_budget(Context& cx, const PollState& here) {
    // A simulation cuts budgets short, which must not happen to the poll that decides the outcome.
    const bool decides = here.branch_budget < poll_budget && timer_.deadline() <= Clock::now();
    const BranchBudget budget(cx, decides);
    return future_->poll(cx);
  }

  [[gnu::noinline]] Poll<Output> give_up(Context& cx) {
    Drain<Output> drained = poll_cancel(cx);
    if (drained.is_pending()) return pending;
    if (auto& late = drained.ready_value()) return std::move(*late);
    if (timer_failure_) std::rethrow_exception(timer_failure_);
    return Errc::elapsed;
  }

  /// `tags` are what `Answer` needs, beside its own `std::in_place`, to make an `Output` in its place.
  template <class Answer, class... Tags>
  Answer finish(Value<Inner>&& value, Tags... tags) {
    timer_.stop();
    future_.reset();
    if constexpr (is_result<Inner>) {
      return Answer(std::in_place, tags..., std::move(value));
    } else {
      return Answer(std::in_place, tags..., std::in_place, std::move(value));
    }
  }

  Sleep timer_;
  std::optional<F> future_;
  std::exception_ptr timer_failure_;
  EntryCheck entry_;
  bool giving_up_ = false;
};

}  // namespace detail

/// The future's result as a `Result`, or `Errc::elapsed` if `limit` passes first, counted from the first poll. A
/// `Result` is not wrapped twice. The future is polled at least once, and one that is ready at once gives its result
/// even past the deadline. If the timer thread cannot be started, it drains the future and throws `std::system_error`.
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
