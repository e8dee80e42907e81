#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/manual_clock.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// One caller of `acquire`, which has been polled once and waits.
struct TokenWaiter {
  TokenWaiter(RateLimiter& limiter, std::size_t count) : future(limiter.acquire(count)) { CHECK(!is_served()); }
  bool is_served() { return poller.poll(*future).is_ready(); }

  Poller poller;
  std::optional<RateLimiter::Acquire> future;
};

TEST_CASE("a RateLimiter refuses nonsense") {
  for (const double rate : {0.0, -1.0, std::nan(""), std::numeric_limits<double>::infinity()}) {
    CHECK_MISUSE(RateLimiter({.rate = rate}), "rate must be a positive and finite number");
  }
  CHECK_MISUSE(RateLimiter({.rate = 1, .burst = 0}), "burst must be at least 1, not 0");
  CHECK_MISUSE(RateLimiter({.rate = 1, .burst = static_cast<std::size_t>(-3)}), "not -3");
  RateLimiter limiter({.rate = 1, .burst = 4});
  CHECK_MISUSE(static_cast<void>(limiter.acquire(5)), "burst of 4 can never give 5");
  CHECK_MISUSE(static_cast<void>(limiter.try_acquire(5)), "burst of 4 can never give 5");
  RateLimiter::Acquire once = limiter.acquire();
  block_on(once);
  CHECK_MISUSE(block_on(once), "polled again");
}

TEST_CASE("a RateLimiter starts full, refills at its rate, and saves no more than its burst") {
  ManualClock clock;
  RateLimiter limiter({.rate = 10, .burst = 3});
  CHECK(limiter.try_acquire(3));
  CHECK(limiter.try_acquire(0));
  clock.advance(100ms - 1ns);
  CHECK(!limiter.try_acquire());
  clock.advance(1ns);
  CHECK(limiter.try_acquire());
  clock.advance(24h);
  CHECK(limiter.try_acquire(3));
  CHECK(!limiter.try_acquire());
}

TEST_CASE("a RateLimiter does not drift, at any rate") {
  for (const double rate : {1e-5, 1.0 / 3, 7.0, 1e6, 3e8}) {
    CAPTURE(rate);
    const Clock::duration taken = simulate(1, [rate]() -> Task<Clock::duration> {
      RateLimiter limiter({.rate = rate});
      const Clock::time_point start = Clock::now();
      for (int call = 0; call <= 600; ++call) co_await limiter.acquire();
      co_return Clock::now() - start;
    });
    CHECK(std::abs(taken.count() - 600e9L / rate) <= 1);
  }
}

TEST_CASE("extreme rates and bursts do not overflow") {
  ManualClock clock;
  constexpr std::size_t huge = std::numeric_limits<std::ptrdiff_t>::max();
  RateLimiter slow({.rate = 1e-300, .burst = huge});
  RateLimiter fast({.rate = 1e300, .burst = huge});
  CHECK(slow.try_acquire(huge));
  std::deque<TokenWaiter> waiters;
  for (int round = 0; round < 4; ++round) {
    waiters.emplace_back(slow, huge);
    clock.advance(100'000h);
    CHECK(fast.try_acquire(huge));
  }
  for (TokenWaiter& waiter : waiters) CHECK(!waiter.is_served());
}

TEST_CASE("small requests do not overtake a large one, and move up when it is cancelled") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1, .burst = 10});
  CHECK(limiter.try_acquire(10));
  TokenWaiter large(limiter, 10);
  TokenWaiter second(limiter, 1);
  TokenWaiter third(limiter, 5);
  clock.advance(4s);
  CHECK(!limiter.try_acquire());
  CHECK(!second.is_served());

  SUBCASE("served") {
    clock.advance(6s);
    CHECK(large.poller.wakes() == 1);
    CHECK(large.is_served());
    CHECK(!second.is_served());
  }
  SUBCASE("cancelled") {
    large.future.reset();
    CHECK(second.poller.wakes() == 1);
    CHECK(second.is_served());
    CHECK(third.poller.wakes() == 1);
    CHECK(!third.is_served());
    clock.advance(2s);
    CHECK(third.poller.wakes() == 2);
    CHECK(third.is_served());
    CHECK(clock.armed() == 0);
  }
  SUBCASE("all cancelled, some after they were served") {
    for (TokenWaiter* waiter : {&large, &second, &third}) waiter->future.reset();
    CHECK(large.poller.clones() + second.poller.clones() + third.poller.clones() == 0);
    CHECK(limiter.try_acquire(4));
    CHECK(!limiter.try_acquire());
  }
  SUBCASE("no longer polled") {
    clock.advance(7s);
    CHECK(second.poller.wakes() == 1);
    CHECK(second.is_served());
  }
}

TEST_CASE("tokens that are given back late do not allow more than a burst") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1, .burst = 10});
  CHECK(limiter.try_acquire(10));
  TokenWaiter forgotten(limiter, 10);
  clock.advance(10s);
  CHECK(!limiter.try_acquire());
  clock.advance(10s);
  CHECK(limiter.try_acquire(10));
  forgotten.future.reset();
  CHECK(!limiter.try_acquire());
}

TEST_CASE("tokens that are given back late do not allow more than a burst, if nobody looked at the limiter meanwhile") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1, .burst = 10});
  CHECK(limiter.try_acquire(10));
  TokenWaiter forgotten(limiter, 10);
  clock.advance(20s);
  CHECK(limiter.try_acquire(10));
  forgotten.future.reset();
  CHECK(!limiter.try_acquire());
}

TEST_CASE("parts of a token count against the tokens that are given back") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1, .burst = 3});
  CHECK(limiter.try_acquire(3));
  TokenWaiter forgotten(limiter, 3);
  clock.advance(4500ms);
  CHECK(limiter.try_acquire());
  forgotten.future.reset();
  CHECK(limiter.try_acquire(2));
  clock.advance(999ms);
  CHECK(!limiter.try_acquire());
  clock.advance(1ms);
  CHECK(limiter.try_acquire());
}

TEST_CASE("the waiters behind an overdue one that is cancelled keep their distance") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1.0 / 3600});
  CHECK(limiter.try_acquire());
  TokenWaiter forgotten(limiter, 1);
  TokenWaiter second(limiter, 1);
  TokenWaiter third(limiter, 1);
  clock.advance(119min);
  SUBCASE("it has been served") { CHECK(!second.is_served()); }
  SUBCASE("it is still queued") {}
  forgotten.future.reset();
  CHECK(second.is_served());
  clock.advance(59min);
  CHECK(!third.is_served());
  clock.advance(1min);
  CHECK(third.is_served());
}

TEST_CASE("10,000 waiters cost a few wakes each, and late timers cost them no tokens") {
  ManualClock clock;
  RateLimiter limiter({.rate = 1e6});
  CHECK(limiter.try_acquire());
  std::deque<TokenWaiter> waiters;
  for (int index = 0; index < 10'000; ++index) waiters.emplace_back(limiter, 1);
  for (std::size_t index = 0; index < waiters.size(); index += 2) waiters[index].future.reset();
  clock.advance(5ms);
  for (TokenWaiter& waiter : waiters) {
    if (waiter.future) CHECK(waiter.is_served());
  }
  CHECK(std::ranges::all_of(waiters, [](const TokenWaiter& waiter) { return waiter.poller.wakes() <= 2; }));
  CHECK(!limiter.try_acquire());
}

TEST_CASE("a cancelled acquire costs the other waiters no time") {
  const auto test = []() -> Task<> {
    RateLimiter limiter({.rate = 1, .burst = 4});
    const Clock::time_point start = Clock::now();
    co_await limiter.acquire(4);
    JoinHandle<> first = spawn(limiter.acquire(2));
    JoinHandle<> last = spawn(limiter.acquire(3));
    const auto tested = co_await under_test(limiter.acquire(4));
    co_await first;
    co_await last;
    co_await limiter.acquire(4);
    CHECK(Clock::now() - start == (tested ? 13s : 9s));
  };
  explore(test, {.seeds = 30, .cancel_at_each_wait = true, .simulation = {.spurious_polls = true}});
}

TEST_CASE("many threads together get no more than the rate") {
  on_each_executor([](Executor& executor) {
    RateLimiter limiter({.rate = 20'000, .burst = 3});
    std::atomic<int> taken = 0;
    const Clock::time_point start = Clock::now();
    for (int user = 0; user < 4; ++user) {
      executor.start([&]() -> Task<> {
        for (int round = 0; round < 20; ++round) {
          const Result<void> hurried = co_await timeout(100us, limiter.acquire(3));
          co_await limiter.acquire();
          taken += (hurried ? 4 : 1) + (limiter.try_acquire() ? 1 : 0);
        }
      });
    }
    executor.join();
    CHECK(taken <= 3 + (Clock::now() - start) / 50us);
  });
}

}  // namespace
}  // namespace rouse::test
