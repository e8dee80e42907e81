#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/undrained.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse::detail {

/// The future of `timeout` and `timeout_at`. It polls the inner future first, and arms the timer only if that future is
/// pending.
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
      // The executor resets the budget before each poll of a task, so the budget is whole unless an earlier future has
      // spent some.
      const bool is_budget_whole = here == nullptr || (here->budget == poll_budget && here->slice_end == 0);
      if (!is_budget_whole && entry_.must_yield(cx)) return pending;
      const bool starts = timer_.counts_from_first_poll_;
      const Clock::time_point now = starts ? timer_.start() : Clock::time_point();

      Poll<Inner> answer = poll_inner(cx, is_budget_whole);
      if (answer.is_ready()) return finish<Poll<Output>>(take_value(answer));
      try {
        if (!(starts ? timer_.check_first(cx.waker(), now) : timer_.check(cx.waker()))) return pending;
      } catch (...) {
        // The inner future is under way, so it must be drained before the throw.
        timer_failure_ = std::current_exception();
      }
    }
    return give_up(cx);
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!future_) return std::nullopt;
    giving_up_ = true;
    timer_.stop();
    Drain<Inner> drained = drain_inner(cx);
    if (drained.is_pending()) return pending;
    if (auto& late = drained.ready_value()) return finish<Drain<Output>>(std::move(*late), std::in_place);
    future_.reset();
    return std::nullopt;
  }

  Undrained undrained_part() noexcept { return future_ ? detail::undrained_part(*future_) : Undrained(); }

  void describe(Inspector& inspector) const {
    inspector.may_give_up();
    if (future_) rouse::describe(*future_, inspector);
  }

 private:
  /// Makes `current_deadline` take this timeout into account, for as long as the result lives. The timer has started.
  [[gnu::always_inline]] Override<std::int64_t> impose_deadline(const Context& cx) const noexcept {
    std::int64_t& outer = poll_state_of(cx).deadline;
    const std::int64_t own = timer_.entry_.deadline.time_since_epoch().count();
    return {outer, own < outer ? own : outer};
  }

  [[gnu::always_inline]] Poll<Inner> poll_inner(Context& cx, bool is_budget_whole) {
    const Override<std::int64_t> deadline = impose_deadline(cx);
    return is_budget_whole ? future_->poll(cx) : poll_with_own_budget(cx, *cx.poll_state());
  }

  // A task may resume during its drain, and ask for the deadline.
  Drain<Inner> drain_inner(Context& cx) {
    if (timer_.counts_from_first_poll_) return rouse::poll_cancel(*future_, cx);
    const Override<std::int64_t> deadline = impose_deadline(cx);
    return rouse::poll_cancel(*future_, cx);
  }

  [[gnu::noinline]] Poll<Inner> poll_with_own_budget(Context& cx, const PollState& here) {
    // A simulation grants smaller budgets. The poll that decides the outcome must still get a whole budget.
    const bool decides = here.branch_budget < poll_budget && timer_.deadline() <= Clock::now();
    const BranchBudget budget(cx, decides);
    return future_->poll(cx);
  }

  /// Drains the inner future. A result that the drain produces takes the place of `Errc::elapsed`.
  [[gnu::noinline]] Poll<Output> give_up(Context& cx) {
    Drain<Output> drained = poll_cancel(cx);
    if (drained.is_pending()) return pending;
    if (auto& late = drained.ready_value()) return std::move(*late);
    if (timer_failure_) std::rethrow_exception(timer_failure_);
    return Errc::elapsed;
  }

  /// Destroys the inner future, and wraps its value in an `Answer`. `tags` are the arguments that `Answer` needs, after
  /// its own `std::in_place`, to construct an `Output` in place.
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

}  // namespace rouse::detail
