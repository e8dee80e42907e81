// Timers on the real clock, which the timer thread and the workers fire.
#include <array>
#include <atomic>
#include <functional>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include <rouse/core/block_on.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/time/interval.hpp>
#include <rouse/time/timeout.hpp>

#include "support/allocations.hpp"
#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

TEST_CASE("the timer thread is never early, and a near deadline cuts short its wait for a far deadline") {
  Poller poller;
  Sleep far = sleep(1h);
  CHECK(poller.poll(far).is_pending());
  for (Clock::duration length = 1us; length < 10ms; length *= 3) {
    const auto start = std::chrono::steady_clock::now();
    Sleep timer = sleep(length);
    int polls = 0;
    block_on(poll_fn([&](Context& cx) {
      ++polls;
      return timer.poll(cx);
    }));
    CHECK((std::chrono::steady_clock::now() - start >= length));
    CHECK(polls <= 2);
  }
  CHECK(poller.wakes() == 0);
}

TEST_CASE("sleeps, timeouts and intervals are never early, under any executor") {
  on_each_executor([](Executor& executor) {
    for (int i = 1; i <= 4; ++i) {
      executor.start([length = i * 300us]() -> Task<> {
        const Clock::time_point start = Clock::now();
        co_await sleep(length);
        CHECK((Clock::now() - start >= length));
        const Result<void> too_slow = co_await timeout(length, sleep(1h));
        CHECK(too_slow.error() == Errc::elapsed);
        const Result<void> in_time = co_await timeout(1h, sleep(length));
        CHECK(in_time.has_value());
        Interval every = interval(length);
        for (int tick = 0; tick < 3; ++tick) co_await every.tick();
        CHECK((Clock::now() - start >= 6 * length));
      });
    }
  });
}

TEST_CASE("setting, moving and cancelling timers allocates nothing") {
  block_on(sleep(1ms));  // The first timer starts the thread.
  Poller poller;
  const std::size_t at_start = allocations_on_this_thread();
  std::vector<Sleep> timers;
  timers.reserve(1000);
  const std::size_t before = allocations_on_this_thread();
  REQUIRE(before == at_start + 1);

  while (timers.size() < 1000) static_cast<void>(poller.poll(timers.emplace_back(1h * (timers.size() + 1))));
  const int armed = poller.clones();
  for (Sleep& timer : timers) timer.reset(30min);
  timers.clear();
  {
    auto limited = timeout(1h, sleep(2h));
    static_cast<void>(poller.poll(limited));
  }
  CHECK(allocations_on_this_thread() == before);
  CHECK(armed == 1000);
  CHECK(poller.clones() == 0);
}

TEST_CASE("a waker on the timer thread can take back a timer that fired in the same batch") {
  struct Calls {
    void wake() const { action(); }
    std::function<void()> action;
  };
  detail::Timers& timers = detail::current_timers();
  const auto fire = [&](detail::TimerEntry& entry, Clock::time_point now, std::function<void()> action) {
    entry.deadline = now;
    timers.arm(entry, make_waker(std::make_shared<Calls>(Calls{std::move(action)})), now);
  };

  detail::TimerEntry setter;
  std::array<detail::TimerEntry, 2> rivals;
  std::atomic<int> taken_back = -1;
  // The two rivals are armed on the timer thread, which therefore finds both due at once.
  fire(setter, Clock::now(), [&] {
    const Clock::time_point now = Clock::now();
    for (const std::size_t own : {0, 1})
      fire(rivals[own], now, [&, own] { taken_back = timers.disarm(rivals[1 - own]) ? 1 : 0; });
  });
  while (taken_back < 0) block_on(sleep(100us));
  block_on(sleep(1ms));  // waits until the rivals' batch is over
  CHECK(taken_back == 1);
}

TEST_CASE("timers that several threads reset and cancel just as they fire lose no wake and keep no waker") {
  const Poller shared;
  const auto churn = [&] {
    Context cx(shared.waker());
    for (int round = 0; round < scaled(2500); ++round) {
      std::vector<Sleep> timers;
      timers.reserve(8);
      while (timers.size() < 8) static_cast<void>(timers.emplace_back(10us * timers.size()).poll(cx));
      timers.front().reset(20us);
      block_on(timers[round % 4]);
    }
  };
  {
    const std::jthread other(churn);
    churn();
  }
  // The timer thread may still be calling the last wakers.
  while (shared.clones() > 0) block_on(sleep(100us));
  CHECK(shared.clones() == 0);
}

}  // namespace
}  // namespace rouse::test
