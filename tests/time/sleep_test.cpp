// `sleep` and `sleep_until`, on a clock that the test moves.
#include <cstdint>
#include <limits>
#include <utility>

#include <rouse/time/sleep.hpp>
#include <rouse/time/timeout.hpp>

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

}  // namespace
}  // namespace rouse::test
