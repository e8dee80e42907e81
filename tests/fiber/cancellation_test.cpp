#include <atomic>
#include <functional>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

struct AtExit {
  ~AtExit() { action(); }
  std::function<void()> action;
};

}  // namespace

TEST_CASE("a cancelled fiber drains what it waits on before it unwinds") {
  Lingering lingering;
  Census census;
  auto cancelled = fiber([&] {
    const auto token = census.token();
    wait(lingering.future());
    FAIL_CHECK("it went on");
  });
  Poller poller;
  CHECK(poller.poll(cancelled).is_pending());
  CHECK(poller.drain(cancelled).is_pending());
  CHECK(census.alive() == 1);
  lingering.let_go();
  CHECK(poller.cancel(cancelled));
  CHECK(census.alive() == 0);

  auto unstarted = fiber([] { FAIL_CHECK("it started"); });
  CHECK(poller.cancel(unstarted));
}

TEST_CASE("a result that comes in the drain is returned, and the next wait throws") {
  for (const bool waits_again : {false, true}) {
    Lingering first;
    Lingering second;
    int received = 0;
    auto cancelled = fiber([&] {
      received = wait(first.future());
      return waits_again ? wait(second.future()) : received;
    });
    Poller poller;
    CHECK(poller.poll(cancelled).is_pending());
    first.finish(5);
    second.finish(6);
    if (waits_again) CHECK(poller.drain(cancelled).is_pending());
    CHECK(poller.drain(cancelled).take() == (waits_again ? std::nullopt : std::optional(5)));
    CHECK(received == 5);
  }
}

TEST_CASE("an exception from the drain of a cancelled fiber's later wait is not lost") {
  Lingering lingering;
  lingering.fail("late");
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  auto cancelled = fiber([&] {
    CHECK_THROWS_AS(wait(Gate()), Cancelled);
    wait(lingering.future());
  });
  CHECK(runtime.block_on(timeout(0s, std::move(cancelled))).error() == Errc::elapsed);
  CHECK(unhandled.messages() == Strings{"late"});
}

TEST_CASE("destructors wait under a shield while their fiber unwinds, and a timeout waits for them") {
  on_each_runtime([](Runtime& runtime) {
    int cleaned = 0;
    const auto clean_up = [&] {
      wait(shield(sleep(1ms)));
      cleaned += wait(shield(fiber([] { return wait(sleep(1ms)), 1; })));
    };
    auto slow = fiber([&, captured = std::shared_ptr<void>(nullptr, [&](void*) { clean_up(); })] {
      const AtExit local{[&] {
        clean_up();
        CHECK(std::uncaught_exceptions() == 1);
      }};
      wait(sleep(1h));
    });
    CHECK(runtime.block_on(timeout(1ms, std::move(slow))).error() == Errc::elapsed);
    CHECK(cleaned == 2);
  });
}

TEST_CASE("the captures of a fiber that is cancelled before its start may wait too") {
  bool cleaned = false;
  const auto clean_up = [&](void*) { wait(shield(yield_now())), cleaned = true; };
  auto unstarted = fiber([captured = std::shared_ptr<void>(nullptr, clean_up)] { FAIL_CHECK("it started"); });
  Poller poller;
  CHECK(poller.drain(unstarted).is_pending());
  CHECK(poller.cancel(unstarted));
  CHECK(cleaned);
}

TEST_CASE("a fiber that swallows Cancelled yields at each wait, and each wait throws Cancelled again") {
  Runtime runtime({.workers = 1});
  Gate never;
  std::atomic<int> swallowed = 0;
  std::atomic<bool> may_end = false;
  auto stubborn = runtime.spawn(fiber([&] {
    while (!may_end) {
      try {
        swallowed == 0 ? wait(never) : wait(spawn(sleep(0s)));
        FAIL_CHECK("a wait returned");
      } catch (...) {
        ++swallowed;
      }
    }
    return 3;
  }));
  never.block_until_polled();
  stubborn.cancel();
  eventually([&] { return swallowed > 10; });
  runtime.spawn(fiber([&] { may_end = true; }));
  CHECK(block_on(stubborn) == 3);
}

TEST_CASE("shutdown unwinds fibers, with their scopes and clean-ups") {
  Census census;
  std::atomic<int> waiting = 0;
  std::atomic<int> cleaned = 0;
  const auto child = [&] {
    const auto token = census.token();
    ++waiting;
    wait(finally(sleep(1h), fiber([&] { wait(yield_now()), ++cleaned; })));
  };
  {
    Runtime runtime({.workers = 2});
    runtime.spawn(fiber([&] {
      wait(scope([&](Scope& children) {
        for (int i = 0; i < 20; ++i) children.spawn(fiber(child));
        return children.idle();
      }));
    }));
    eventually([&] { return waiting == 20; });
  }
  CHECK(census.alive() == 0);
  CHECK(cleaned == 20);
}

}  // namespace rouse::test
