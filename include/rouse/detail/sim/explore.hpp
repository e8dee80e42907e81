#pragma once

#include <functional>
#include <optional>
#include <source_location>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/detail/sim/simulation_run.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local lambda.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse {
struct Explored;
struct ExploreOptions;
}  // namespace rouse

namespace rouse::detail {

/// Returns the current simulation's plan, and notes there that the test has marked a future with `under_test`. Returns
/// null outside `explore`.
CancelPlan* plan_for_marked_future() noexcept;

/// The future of `under_test`. It cancels the inner future at the point that the plan has chosen. Each wait has two
/// such points: when the inner future has returned pending, and before its next poll.
template <class F, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] UnderTest {
  using Output = std::optional<Value<OutputOf<F>>>;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class W>
  UnderTest(CancelPlan* plan, W&& work) : plan_(plan), future_(std::in_place, std::forward<W>(work)) {}

  Poll<Output> poll(Context& cx) {
    if (!future_) throw_usage_error("under_test was polled again after it had finished");
    if (!plan_) plan_ = plan_for_marked_future();
    if (!cancelling_ && !(has_waited_ && should_cancel())) {
      auto answer = future_->poll(cx);
      if (answer.is_ready()) {
        future_.reset();
        return ready_with_some<OutputOf<F>>(take_value(answer));
      }
      has_waited_ = true;
      if (!should_cancel()) return pending;
    }
    auto drained = poll_cancel(cx);
    if (drained.is_pending()) return pending;
    if (auto& late = drained.ready_value()) return std::move(*late);
    return std::nullopt;
  }

  Drain<Output> poll_cancel(Context& cx) {
    if (!future_) return std::nullopt;
    cancelling_ = true;
    auto drained = rouse::poll_cancel(*future_, cx);
    if (drained.is_pending()) return pending;
    future_.reset();
    if (!drained.ready_value()) return std::nullopt;
    return ready_with_some<Output>(take_value(drained));
  }

  Undrained undrained_part() noexcept { return future_ ? detail::undrained_part(*future_) : Undrained(); }

  void describe(Inspector& inspector) const {
    if (plan_ != nullptr && plan_->points < plan_->chosen) inspector.may_give_up();
    if (future_) rouse::describe(*future_, inspector);
  }

 private:
  bool should_cancel() noexcept { return plan_ != nullptr && plan_->pass_point(); }

  CancelPlan* plan_;
  std::optional<F> future_;
  bool has_waited_ = false;
  bool cancelling_ = false;
};

Explored explore(const std::function<Task<>()>& test, const ExploreOptions& options, std::source_location place);

/// Awaits `test()`, and turns a failed `Result` into an exception.
template <class Test>
Task<> run_test(Test& test) {
  auto future = test();
  if constexpr (is_result<OutputOf<decltype(future)>>) {
    const auto result = co_await future;
    if (!result) throw_system_error(result.error());
  } else {
    static_cast<void>(co_await future);
  }
}

}  // namespace rouse::detail

#pragma GCC diagnostic pop
