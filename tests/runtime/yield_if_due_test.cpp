// When `yield_if_due` yields.
#include <cstdint>
#include <thread>

#include "runtime/load.hpp"
#include "support/runtimes.hpp"

namespace rouse::test {
namespace {

TEST_CASE("yield_if_due yields once a poll has had its time, in a coroutine, a fiber and each branch of a join") {
  Load load{.is_slow = false};
  Runtime runtime({.workers = 1});
  int steps = 0;
  const auto compute = [&]() -> Task<> {
    for (int step = 0; step < 10; ++step, ++steps) {
      std::this_thread::sleep_for(slow_poll);
      co_await yield_if_due();
    }
  };
  runtime.block_on([&]() -> Task<> {
    load.spawn_yielders(1);
    co_await compute();
    // The first call of each poll starts the time, and the second finds it over.
    CHECK(load.polls >= 4);

    long before = load.polls;
    auto on_a_fiber = fiber([&] { wait(compute()); });
    co_await on_a_fiber;
    CHECK(load.polls - before >= 4);

    before = load.polls;
    co_await join(compute(), compute(), compute());
    CHECK(load.polls - before >= 4);
  });
  CHECK(steps == 50);
}

TEST_CASE("yield_if_due yields seldom in a quick loop, yet notices when the loop turns slow") {
  Load load{.is_slow = false};
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    const auto polls = [&] { return runtime.metrics().workers.at(0).polls; };
    static constexpr int calls = 100'000;
    for (int call = 0; call < calls; ++call) co_await yield_if_due();
    CHECK(polls() < calls / 10);

    int slow_steps = 0;
    for (const std::uint64_t before = polls(); polls() == before; ++slow_steps) {
      std::this_thread::sleep_for(20ms);
      co_await yield_if_due();
    }
    CHECK(slow_steps <= 20);
  });
}

TEST_CASE("yield_if_due works without a runtime, and can be cancelled at any point") {
  Poller poller;
  YieldIfDue unpolled = yield_if_due();
  CHECK(poller.drain(unpolled).is_ready());
  for (bool has_yielded = false; !has_yielded;) {
    std::this_thread::sleep_for(slow_poll);
    YieldIfDue call = yield_if_due();
    has_yielded = poller.poll(call).is_pending();
    if (has_yielded) CHECK(poller.drain(call).is_ready());
  }
  CHECK(poller.wakes() == 1);
}

TEST_CASE("in a simulation the seed decides when yield_if_due yields") {
  int runs_with_a_yield = 0;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    simulate(seed, [&]() -> Task<> {
      bool other_ran = false;
      JoinHandle<> other = spawn([&]() -> Task<> {
        other_ran = true;
        co_return;
      });
      for (int call = 0; call < 3; ++call) co_await yield_if_due();
      runs_with_a_yield += other_ran ? 1 : 0;
      co_await other;
    });
  }
  CHECK(runs_with_a_yield > 0);
  CHECK(runs_with_a_yield < 20);
}

}  // namespace
}  // namespace rouse::test
