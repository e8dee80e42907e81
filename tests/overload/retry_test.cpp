#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <memory>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/manual_clock.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

using Delays = std::vector<Clock::duration>;

/// Fails a number of times, with the error codes 1, 2, 3 and so on, and then gives the number of its attempts.
struct FlakyCall {
  Task<Result<int>> operator()() {
    if (attempts++ > 0) delays.push_back(Clock::now() - latest);
    latest = Clock::now();
    co_await yield_now();
    if (attempts > failures) co_return attempts;
    co_return std::error_code(attempts, std::generic_category());
  }

  int failures = std::numeric_limits<int>::max();
  int attempts = 0;
  Clock::time_point latest = {};
  Delays delays = {};
};

Task<Result<int>> retry_flaky(const RetryPolicy& policy, FlakyCall& call) { return retry(policy, std::ref(call)); }

TEST_CASE("retry refuses nonsense at the call") {
  FlakyCall call;
  const auto make = [&](const RetryPolicy& policy) { static_cast<void>(retry_flaky(policy, call)); };
  CHECK_MISUSE(make({.attempts = 0}), "attempts must be at least 1");
  CHECK_MISUSE(make({.initial_delay = 2s, .longest_delay = 1s}), "initial_delay");
  for (const double bad : {-0.5, std::nan(""), std::numeric_limits<double>::infinity()}) {
    CHECK_MISUSE(make({.multiplier = bad}), "multiplier");
    CHECK_MISUSE(make({.jitter = bad}), "jitter");
    CHECK_MISUSE(RetryBudget({.ratio = bad}), "ratio");
  }
  CHECK_MISUSE(make({.multiplier = 0.5}), "at least 1, not 0.5");
  CHECK_MISUSE(make({.jitter = 1.5}), "from 0 to 1, not 1.5");
  CHECK_MISUSE(RetryBudget({.ratio = 0}), "ratio");
  CHECK_MISUSE(RetryBudget({.burst = 0}), "burst");
}

TEST_CASE("retry backs off up to the longest delay, and gives the last result") {
  const RetryPolicy policy{.attempts = 5, .initial_delay = 1s, .multiplier = 3, .longest_delay = 10s, .jitter = 0};
  FlakyCall hopeless;
  CHECK(simulate(1, retry_flaky(policy, hopeless)).error().value() == 5);
  CHECK(hopeless.delays == Delays{1s, 3s, 9s, 10s});
  FlakyCall recovers{.failures = 2};
  CHECK(*simulate(1, retry_flaky(policy, recovers)) == 3);
}

TEST_CASE("jitter spreads the delays over its range, and thousands of attempts do not overflow") {
  FlakyCall call;
  const RetryPolicy policy{
      .attempts = 2000, .initial_delay = 8s, .multiplier = 1e9, .longest_delay = 8s, .jitter = 0.25};
  CHECK(simulate(1, retry_flaky(policy, call)).error().value() == 2000);
  const auto [shortest, longest] = std::ranges::minmax(call.delays);
  CHECK((6s <= shortest && shortest < 6100ms));
  CHECK((7900ms < longest && longest <= 8s));

  FlakyCall uncapped;
  const RetryPolicy endless{.multiplier = 1e300, .longest_delay = std::chrono::hours::max(), .jitter = 0};
  CHECK(simulate(1, timeout(24h, retry_flaky(endless, uncapped))).error().value() == 2);
}

TEST_CASE("retry stops at an error that is not worth retrying, and at any exception") {
  simulate(1, []() -> Task<> {
    FlakyCall call;
    const Result<int> refused = co_await retry(
        {.attempts = 9, .retry_if = [](std::error_code error) { return error.value() < 3; }}, [&] { return call(); });
    CHECK(refused.error().value() == 3);
  });
  int attempts = 0;
  const auto cancelled = [&]() -> Task<Result<>> {
    ++attempts;
    co_await yield_now();
    throw Cancelled();
  };
  CHECK_THROWS_AS(static_cast<void>(simulate(1, retry({}, cancelled))), Cancelled);
  CHECK(attempts == 1);
}

TEST_CASE("retry gives its error at once rather than sleep past the deadline, but not in a clean-up") {
  simulate(1, []() -> Task<> {
    const RetryPolicy policy{.attempts = 5, .initial_delay = 1s, .jitter = 0};
    FlakyCall hurried;
    const Clock::time_point start = Clock::now();
    const Result<int> result = co_await timeout(7s, retry_flaky(policy, hurried));
    CHECK(result.error() == std::error_code(3, std::generic_category()));
    CHECK(Clock::now() - start == 3s);

    FlakyCall clean_up;
    static_cast<void>(co_await timeout(1s, finally(sleep(1h), retry_flaky(policy, clean_up))));
    CHECK(clean_up.attempts == 5);
  });
}

TEST_CASE("retry with unlimited attempts goes on until the deadline") {
  FlakyCall call;
  const RetryPolicy policy{.attempts = unlimited, .initial_delay = 1s, .multiplier = 1, .jitter = 0};
  CHECK(simulate(1, timeout(50s, retry_flaky(policy, call))).error().value() == 50);
  CHECK_MISUSE(RetryBudget({.burst = unlimited}), "must be a limited number");
}

TEST_CASE("retry begins no attempt after the deadline, however late it is woken") {
  ManualClock clock;
  Poller poller;
  FlakyCall call;
  auto limited = timeout(2s, retry_flaky({.initial_delay = 1s, .jitter = 0}, call));
  while (clock.armed() < 2) CHECK(poller.poll(limited).is_pending());
  clock.advance(2s);
  CHECK(poller.poll(limited).take().error() == std::error_code(1, std::generic_category()));
  CHECK(call.attempts == 1);
}

TEST_CASE("a budget bounds the retries of all its calls, and successes refill it") {
  RetryBudget budget({.ratio = 0.1, .burst = 5});
  const auto attempts_of = [&](int calls, int failures) {
    int attempts = 0;
    for (int index = 0; index < calls; ++index) {
      FlakyCall call{.failures = failures};
      static_cast<void>(block_on(retry_flaky({.attempts = 100, .initial_delay = 0s, .budget = &budget}, call)));
      attempts += call.attempts;
    }
    return attempts;
  };
  CHECK(attempts_of(1, 1000) == 6);
  CHECK(attempts_of(100, 1000) == 110);
  CHECK(attempts_of(200, 0) == 200);
  CHECK(attempts_of(1, 1000) == 6);
}

TEST_CASE("many threads share a budget") {
  on_each_executor([](Executor& executor) {
    RetryBudget budget({.ratio = 0.5, .burst = 5});
    std::atomic<int> attempts = 0;
    for (int user = 0; user < 4; ++user) {
      executor.start([&]() -> Task<> {
        for (int index = 0; index < 25; ++index) {
          FlakyCall call;
          static_cast<void>(co_await retry_flaky({.initial_delay = 1us, .budget = &budget}, call));
          attempts += call.attempts;
        }
      });
    }
    executor.join();
    CHECK((150 <= attempts && attempts <= 155));
  });
}

TEST_CASE("a cancelled retry drains its attempt, destroys its function, and begins no other attempt") {
  const auto test = []() -> Task<> {
    Census census;
    int begun = 0;
    int cleaned = 0;
    const auto clean_up = [&]() -> Task<> {
      co_await yield_now();
      ++cleaned;
    };
    auto retrying = under_test(retry({}, [&, token = census.token()]() -> Task<Result<>> {
      ++begun;
      co_await finally(sleep(1ms), clean_up());
      co_return Errc::full;
    }));
    const std::optional<Result<>> result = co_await retrying;
    const int begun_at_end = begun;
    CHECK(cleaned == begun);
    CHECK(census.alive() == 0);
    if (result) CHECK(begun == 3);
    co_await sleep(1h);
    CHECK(begun == begun_at_end);
  };
  explore(test, {.seeds = 10, .cancel_at_each_wait = true});
}

}  // namespace
}  // namespace rouse::test
