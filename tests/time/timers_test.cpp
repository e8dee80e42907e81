#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <stdexcept>
#include <thread>
#include <utility>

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

using std::chrono::days;
using std::chrono::years;
using Seconds = std::chrono::duration<double>;

/// Checks that `timer` is woken and ready exactly `length` from now, and not a nanosecond before.
void check_fires_after(Duration length, Sleep& timer, ManualClock& clock) {
  Poller poller;
  CHECK(poller.poll(timer).is_pending());
  clock.advance(length.get() - 1ns);
  CHECK(poller.poll(timer).is_pending());
  CHECK(poller.wakes() == 0);
  clock.advance(1ns);
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(timer).is_ready());
  CHECK(poller.clones() == 0);
}

TEST_CASE("a sleep counts from its first poll, and sleep_until does not") {
  ManualClock clock;
  Sleep relative = sleep(10ms);
  Sleep absolute = sleep_until(Clock::now() + 1h);
  clock.advance(1s);
  CHECK((relative.deadline() == Clock::now() + 10ms));
  check_fires_after(10ms, relative, clock);
  check_fires_after(1h - 1010ms, absolute, clock);
  CHECK(Description(absolute).entries == Strings{"a timer"});
}

TEST_CASE("timers fire on time after 13 days and after 3 years") {
  for (const Clock::duration uptime : {Clock::duration(days(13)), Clock::duration(years(3))}) {
    for (const int timers_meanwhile : {0, 1, 100}) {
      CAPTURE(timers_meanwhile);
      ManualClock clock;
      Poller poller;
      Sleep spanning = sleep(uptime + 1h);
      if (timers_meanwhile == 0) clock.advance(uptime);
      for (int i = 0; i < timers_meanwhile; ++i) {
        CHECK(poller.poll(spanning).is_pending());
        Sleep step = sleep(uptime / timers_meanwhile);
        check_fires_after(uptime / timers_meanwhile, step, clock);
      }
      Sleep brief = sleep(1ms);
      check_fires_after(1ms, brief, clock);
      CHECK(poller.wakes() == 0);
      check_fires_after(spanning.deadline() - Clock::now(), spanning, clock);
    }
  }
}

TEST_CASE("a sleep wakes only the latest waker, and no waker once it is cancelled") {
  ManualClock clock;
  Poller first;
  Poller second;
  {
    Sleep timer = sleep(1s);
    SUBCASE("before its first poll") {}
    SUBCASE("while it waits") {
      CHECK((first.poll(timer).is_pending() && second.poll(timer).is_pending()));
      CHECK(clock.armed() == 1);
    }
    SUBCASE("when it is woken") {
      CHECK((first.poll(timer).is_pending() && second.poll(timer).is_pending()));
      clock.advance(1s);
      CHECK(second.wakes() == 1);
    }
    CHECK(second.cancel(timer));
  }
  CHECK(clock.armed() == 0);
  CHECK(first.wakes() == 0);
  CHECK(first.clones() + second.clones() == 0);
}

TEST_CASE("a reset moves the deadline either way, and the waiter need not poll again") {
  ManualClock clock;
  Poller poller;
  Sleep timer = sleep(10ms);
  CHECK(poller.poll(timer).is_pending());
  timer.reset(1h);
  clock.advance(10ms);
  CHECK(poller.wakes() == 0);
  timer.reset(Clock::now() + 1ms);
  Sleep moved = std::move(timer);
  clock.advance(1ms);
  CHECK(poller.wakes() == 1);
  CHECK((poller.poll(moved).is_ready() && poller.poll(moved).is_ready()));

  moved.reset(5ms);
  check_fires_after(5ms, moved, clock);
}

TEST_CASE("durations are rounded up, and extreme ones mean for ever or not at all") {
  constexpr Clock::duration for_ever = Clock::duration::max();
  static_assert(Duration(std::chrono::duration<int, std::pico>(1)).get() == 1ns);
  static_assert(Duration(Seconds(0.25)).get() == 250ms);
  static_assert(Duration(std::chrono::hours::max()).get() == for_ever);
  static_assert(Duration(std::chrono::duration<std::uint64_t, std::nano>::max()).get() == for_ever);
  static_assert(Duration(Seconds(std::numeric_limits<double>::infinity())).get() == for_ever);
  CHECK_MISUSE(static_cast<void>(sleep(Seconds(std::numeric_limits<double>::quiet_NaN()))), "not a number");

  ManualClock clock;
  clock.advance(1h);
  Poller poller;
  for (const Clock::duration none : {0ns, -1ns, Clock::duration::min()}) {
    Sleep over = sleep(none);
    CHECK(poller.poll(over).is_ready());
  }
  Sleep endless = sleep(years::max());
  Sleep until_the_end = sleep_until(std::chrono::steady_clock::time_point::max());
  CHECK((poller.poll(endless).is_pending() && poller.poll(until_the_end).is_pending()));
  clock.advance(years(200));
  CHECK(poller.wakes() == 0);
}

TEST_CASE("a timeout gives the result if it comes in time, or else destroys the future and says elapsed") {
  ManualClock clock;
  Census census;
  const Gate gate;
  Poller poller;
  const auto body = [&](Census::Token) -> Task<Result<int>> {
    co_await gate.wait();
    co_return Errc::closed;
  };
  auto limited = timeout(10ms, body(census.token()));
  static_assert(std::is_same_v<OutputOf<decltype(limited)>, Result<int>>, "a Result is not wrapped twice");
  clock.advance(1h);
  CHECK(poller.poll(limited).is_pending());
  CHECK(Description(limited).entries.back() == "a gate");
  clock.advance(10ms - 1ns);
  CHECK(poller.poll(limited).is_pending());

  SUBCASE("in time") {
    gate.open();
    CHECK(poller.poll(limited).take().error() == Errc::closed);
  }
  SUBCASE("both at once") {
    gate.open();
    clock.advance(1ns);
    CHECK(poller.poll(limited).take().error() == Errc::closed);
  }
  SUBCASE("too late") {
    clock.advance(1ns);
    CHECK(poller.wakes() == 1);
    CHECK(poller.poll(limited).take().error() == std::errc::timed_out);
  }
  SUBCASE("cancelled while it waits") { CHECK(poller.cancel(limited)); }
  SUBCASE("cancelled when it is woken") {
    clock.advance(1ns);
    CHECK(poller.cancel(limited));
  }
  CHECK(census.alive() == 0);
  CHECK(clock.armed() == 0);
  CHECK_MISUSE(static_cast<void>(poller.poll(limited)), "after it had finished");
}

TEST_CASE("a timeout drains its future at the deadline, and gives the result of the drain") {
  ManualClock clock;
  const Lingering lingering;
  Poller poller;
  auto limited = timeout_at(Clock::now() + 1ms, lingering.future());
  CHECK(poller.poll(limited).is_pending());
  CHECK_FALSE(lingering.is_draining());
  clock.advance(1ms);
  CHECK((poller.poll(limited).is_pending() && poller.poll(limited).is_pending() && lingering.is_draining()));

  SUBCASE("nothing") {
    lingering.let_go();
    CHECK(poller.poll(limited).take().error() == Errc::elapsed);
  }
  SUBCASE("a value") {
    lingering.finish(3);
    CHECK(poller.poll(limited).take().value() == 3);
  }
  SUBCASE("a value, while the timeout is itself cancelled") {
    lingering.finish(3);
    CHECK(poller.drain(limited).take().value().value() == 3);
  }
  SUBCASE("an exception") {
    lingering.fail("late");
    CHECK_THROWS_WITH(static_cast<void>(poller.poll(limited)), "late");
  }
}

TEST_CASE("a timeout of zero polls its future once, and one that is cancelled first never does") {
  const Gate gate;
  auto unpolled = timeout(0s, gate.wait());
  CHECK(Poller().cancel(unpolled));
  CHECK(gate.polls() == 0);
  CHECK(block_on(timeout(0s, gate.wait())).error() == Errc::elapsed);
  CHECK(gate.polls() == 1);
  gate.open();
  CHECK(block_on(timeout(0s, gate.wait())).has_value());
}

TEST_CASE("a timeout ends a task that is always ready") {
  ManualClock clock;
  const auto busy = [&]() -> Task<Result<int>> {
    for (;;) {
      co_await sleep(0s);
      clock.advance(1us);
    }
  };
  CHECK(block_on(timeout(10ms, busy())).error() == Errc::elapsed);
  CHECK(Clock::now().time_since_epoch() / 1us < 10'000 + detail::poll_budget);
}

/// Takes every tick that is ready, and returns the milliseconds at which they were due.
std::vector<std::int64_t> ready_ticks(Interval& every) {
  Poller poller;
  std::vector<std::int64_t> due;
  for (;;) {
    Interval::Tick tick = every.tick();
    Poll<Clock::time_point> answer = poller.poll(tick);
    if (answer.is_pending()) return due;
    due.push_back(answer.take().time_since_epoch() / 1ms);
  }
}

TEST_CASE("an interval keeps its rate when a tick is a little late, and treats missed ticks as MissedTicks says") {
  using Ticks = std::vector<std::int64_t>;
  struct Case {
    MissedTicks missed;
    Ticks after_the_gap;
    Ticks afterwards;
  };
  for (const Case& expected : {Case{MissedTicks::burst, {20, 30, 40}, {50}}, Case{MissedTicks::skip, {20}, {50}},
                               Case{MissedTicks::delay, {20}, {55}}}) {
    CAPTURE(expected.missed);
    ManualClock clock;
    Interval every = interval(10ms, expected.missed);
    CHECK(ready_ticks(every).empty());
    clock.advance(13ms);
    CHECK(ready_ticks(every) == Ticks{10});
    clock.advance(32ms);
    CHECK(ready_ticks(every) == expected.after_the_gap);
    clock.advance(10ms);
    CHECK(ready_ticks(every) == expected.afterwards);
  }
}

TEST_CASE("an interval can start now and be reset, loses no tick to cancelling, and needs a period") {
  ManualClock clock;
  Poller poller;
  Interval every = interval_at(Clock::now(), 10ms);
  Interval::Tick unpolled = every.tick();
  CHECK(poller.cancel(unpolled));
  CHECK(ready_ticks(every) == std::vector<std::int64_t>{0});

  clock.advance(7ms);
  every.reset();
  Interval::Tick woken = every.tick();
  CHECK(poller.poll(woken).is_pending());
  clock.advance(10ms);
  CHECK(poller.wakes() == 1);
  CHECK(poller.cancel(woken));
  CHECK(ready_ticks(every) == std::vector<std::int64_t>{17});
  CHECK_THROWS_WITH_AS(interval(0s), doctest::Contains("must be positive"), std::invalid_argument);
}

TEST_CASE("an interval's next tick can be moved before its first poll, while a task waits, or when the tick is due") {
  using Ticks = std::vector<std::int64_t>;
  enum Stage { unpolled, waiting, due };
  struct Case {
    void (*reset)(Interval&);
    std::int64_t delay;
  };
  for (const Stage stage : {unpolled, waiting, due}) {
    for (const Case& way :
         {Case{[](Interval& every) { every.reset(); }, 10}, Case{[](Interval& every) { every.reset_immediately(); }, 0},
          Case{[](Interval& every) { every.reset_after(3ms); }, 3},
          Case{[](Interval& every) { every.reset_at(Clock::now() + 25ms); }, 25}}) {
      CAPTURE(stage);
      CAPTURE(way.delay);
      ManualClock clock;
      Poller poller;
      Interval every = interval(10ms);
      Interval::Tick tick = every.tick();
      if (stage != unpolled) CHECK(poller.poll(tick).is_pending());
      const std::int64_t now = stage == due ? 12 : 2;
      clock.advance(now * 1ms);
      way.reset(every);
      clock.advance(way.delay * 1ms - 1ns);
      if (way.delay > 0) CHECK(poller.wakes() == int{stage == due});
      clock.advance(way.delay > 0 ? 1ns : 0ns);
      CHECK(poller.wakes() == int{stage != unpolled});
      clock.advance(10ms);
      CHECK(ready_ticks(every) == Ticks{now + way.delay, now + way.delay + 10});
    }
  }
}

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
