// `timeout`, and how it drains its future at the deadline.
#include <rouse/core/block_on.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/time/timeout.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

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

}  // namespace
}  // namespace rouse::test
