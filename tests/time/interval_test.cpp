// `Interval`, on a clock that the test moves.
#include <cstdint>
#include <stdexcept>
#include <vector>

#include <rouse/time/interval.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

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

}  // namespace
}  // namespace rouse::test
