#pragma once

#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/sim/simulate.hpp>

// g++ 12 takes the frame of a coroutine in a header, if it holds a local lambda, for a mistake.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse {

/// What `explore` takes beside the test.
struct ExploreOptions {
  std::uint64_t seeds = 1000;
  std::uint64_t first_seed = 1;
  /// Runs each seed again for each wait of the future `under_test`, and cancels it there: once as it begins to wait,
  /// and once when it has been woken. With no `under_test`, the whole test is cancelled.
  bool cancel_at_each_wait = false;
  SimOptions simulation = {};
  /// Is asked after each run, for a test framework whose checks do not throw.
  std::function<bool()> has_failed = {};
  /// Prints each seed on stderr before its run, for a failure that ends the process.
  bool print_seeds = false;
};

/// What an `explore` that found nothing has tried.
struct Explored {
  std::uint64_t seeds = 0;
  std::uint64_t runs = 0;
  std::uint64_t steps = 0;
};

/// The first seed that failed. `what()` says why, and how to replay it.
class SeedFailed final : public std::runtime_error {
 public:
  SeedFailed(const std::string& text, std::uint64_t seed, std::exception_ptr cause)
      : runtime_error(text), seed_(seed), cause_(std::move(cause)) {}  // NOLINT(bugprone-throw-keyword-missing)

  std::uint64_t seed() const noexcept { return seed_; }
  /// What the run threw. Null if `has_failed` said so.
  std::exception_ptr cause() const noexcept { return cause_; }

 private:
  std::uint64_t seed_;
  std::exception_ptr cause_;
};

namespace detail {

/// Null outside an `explore` that cancels.
CancelPlan* plan_for_subject() noexcept;

template <class F, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] UnderTest {
  using Output = std::optional<Value<OutputOf<F>>>;

 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  template <class W>
  UnderTest(CancelPlan* plan, W&& work) : plan_(plan), future_(std::in_place, std::forward<W>(work)) {}

  Poll<Output> poll(Context& cx) {
    if (!future_) throw_usage_error("under_test was polled again after it had finished");
    if (!plan_) plan_ = plan_for_subject();
    if (!cancelling_ && !(has_waited_ && is_time())) {
      auto answer = future_->poll(cx);
      if (answer.is_ready()) {
        future_.reset();
        return ready_with_some<OutputOf<F>>(take_value(answer));
      }
      has_waited_ = true;
      if (!is_time()) return pending;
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

  void describe(Inspector& inspector) const {
    if (future_) rouse::describe(*future_, inspector);
  }

 private:
  bool is_time() noexcept { return plan_ != nullptr && plan_->is_now(); }

  CancelPlan* plan_;
  std::optional<F> future_;
  bool has_waited_ = false;
  bool cancelling_ = false;
};

Explored explore(const std::function<Task<>()>& test, const ExploreOptions& options, std::source_location place);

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

}  // namespace detail

/// Marks the future that `cancel_at_each_wait` cancels. It gives that future's result in a `std::optional`, which is
/// empty if it was cancelled. Elsewhere it only awaits it. Cancel safety: that of the future.
template <Work W>
auto under_test(W&& work) {
  return detail::UnderTest<detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(nullptr, std::forward<W>(work));
}

/// Simulates `test()` with seed after seed, and throws `SeedFailed` for the first that throws, gets stuck or gives a
/// failed `Result`. If the environment has `ROUSE_SEED`, it runs only that seed. What is not a `std::exception`, such
/// as a test framework's own, passes through unchanged, and the seed is printed on stderr.
template <class Test>
  requires Future<std::invoke_result_t<Test&>>
Explored explore(Test&& test, const ExploreOptions& options = {},
                 std::source_location place = std::source_location::current()) {
  return detail::explore([&] { return detail::run_test(test); }, options, place);
}

}  // namespace rouse

#pragma GCC diagnostic pop
