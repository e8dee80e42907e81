// Which deadline `current_deadline` gives, wherever the code runs.
#include <atomic>
#include <optional>
#include <stdexcept>
#include <thread>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/manual_clock.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

/// A deadline that no test reaches, named by a small number. A lower number is earlier.
Clock::time_point deadline_number(int number) { return Clock::time_point(1'000'000h + number * 1h); }

/// The number of the current deadline, or 0 if there is none.
int seen_deadline() {
  const std::optional<Clock::time_point> deadline = current_deadline();
  return deadline ? static_cast<int>((*deadline - deadline_number(0)) / 1h) : 0;
}

Task<> sees(int number) {
  CHECK(seen_deadline() == number);
  co_await yield_now();
  CHECK(seen_deadline() == number);
}

Task<> under(int number, Task<> inner) { (co_await timeout_at(deadline_number(number), std::move(inner))).value(); }

template <class F>
Task<> as_task(F future) {
  static_cast<void>(co_await future);
}

Task<> with_child(Task<> child) {
  co_await scope([&](Scope& children) -> Task<> { co_return children.spawn(std::move(child)); });
}

Generator<int> seen_deadlines() {
  for (;;) {
    co_await yield_now();
    co_yield seen_deadline();
  }
}

Task<> nested_timeouts() {
  co_await sees(0);
  co_await under(5, under(3, sees(3)));
  co_await under(3, under(5, sees(3)));
  co_await under(5, as_task(join(under(3, sees(3)), sees(5), under(4, sees(4)))));
  co_await under(5, as_task(select(under(3, sees(3)), sees(5))));
  co_await under(5, as_task(fiber([] {
                   wait(under(3, sees(3)));
                   wait(yield_now());
                   CHECK(seen_deadline() == 5);
                 })));
  Generator<int> deadlines = seen_deadlines();
  for (const int number : {4, 2}) {
    const Result<std::optional<int>> seen = co_await timeout_at(deadline_number(number), deadlines.next());
    CHECK(*seen == number);
  }
  co_await under(5, as_task(shield(sees(0))));
  co_await under(3, as_task(shield(under(5, sees(5)))));
  co_await under(5, as_task(finally(sees(5), sees(0))));
  co_await sees(0);
}

Task<> forks_that_see(int number, int depth) {
  if (depth > 0) co_await parallel(forks_that_see(number, depth - 1), forks_that_see(number, depth - 1));
  co_await sees(number);
}

Task<> children_under_deadline_5() {
  co_await with_child(sees(5));
  co_await with_child(with_child(sees(5)));
  co_await with_child(under(3, with_child(sees(3))));
  co_await shield(with_child(sees(0)));
  co_await scope([](Scope& children) -> Task<> {
    const auto spawn_child = [&]() -> Task<> { co_return children.spawn(sees(5)); };
    co_await under(1, spawn_child());
    co_await shield(spawn_child());
    co_await spawn(spawn_child());
  });
  Task<> lent = with_child(sees(5));
  co_await under(1, as_task(borrow(lent)));
  co_await forks_that_see(5, 3);
  co_await shield(forks_that_see(0, 2));
  co_await spawn(sees(0));
  const int on_the_pool = co_await spawn_blocking(seen_deadline);
  CHECK(on_the_pool == 0);
}

Task<> waits_in_place_under_deadline_5() {
  JoinHandle<> other = spawn(sees(0));
  block_in_place([&] {
    block_on(other);
    block_on(sees(5));
  });

  std::optional<int> seen_in_drain;
  Event dropping;
  const auto outlast = [&]() -> Task<> {
    co_await dropping.wait();
    co_await spawn(sees(0));
  };
  const auto resume_in_drain = [&]() -> Task<> {
    co_await shield(outlast());
    seen_in_drain = seen_deadline();
  };
  Task<> dropped = resume_in_drain();
  CHECK(Poller().poll(dropped).is_pending());
  dropping.set();
  dropped = {};
  CHECK(seen_in_drain == 0);
  co_await sees(5);
}

TEST_CASE("the deadline is the earliest of the enclosing timeouts, and a shield hides it") {
  on_each_executor([](Executor& executor) { executor.start(nested_timeouts); });
  explore(nested_timeouts, {.seeds = 5, .cancel_at_each_wait = true});
}

TEST_CASE("children and forks see the deadline that would cancel them, and other tasks see none") {
  const auto test = [] { return under(5, children_under_deadline_5()); };
  on_each_runtime([&](Runtime& runtime) { runtime.block_on(test); });
  LocalRuntime().block_on(test);
  explore(test, {.seeds = 5, .cancel_at_each_wait = true});
}

TEST_CASE("a stolen fork sees its parent's deadline") {
  std::atomic<bool> has_run = false;
  const auto spin = [&]() -> Task<> {
    while (!has_run) std::this_thread::yield();
    co_return;
  };
  const auto stolen = [&]() -> Task<> {
    has_run = true;
    co_await sees(5);
  };
  Runtime({.workers = 2}).block_on(under(5, as_task(parallel(spin(), stolen()))));
}

TEST_CASE("the tasks that run while another waits in place do not see its deadline") {
  const auto test = [] { return under(5, waits_in_place_under_deadline_5()); };
  on_each_runtime([&](Runtime& runtime) { runtime.block_on(test); });
  LocalRuntime().block_on(test);
  explore(test, {.seeds = 20});

  const auto run_nested = []() -> Task<> {
    LocalRuntime().block_on(sees(0));
    simulate(1, sees(0));
    co_await sees(5);
  };
  block_on(under(5, run_nested()));
}

TEST_CASE("the children of a scope in a generator follow the generator's reader") {
  simulate(1, []() -> Task<> {
    const auto late_child = []() -> Task<> {
      co_await sleep(2s);
      co_await sees(5);
    };
    const auto produce = [&]() -> Generator<int> {
      co_await with_child(late_child());
      co_yield 1;
    };
    Generator<int> items = produce();
    const auto first = co_await timeout(1s, items.next());
    CHECK(first.error() == Errc::elapsed);
    co_await under(5, as_task(items.next()));
  });
}

TEST_CASE("time_left counts down to zero under a foreign executor, and during the drain") {
  ManualClock clock;
  Poller poller;
  std::optional<Clock::duration> left;
  Gate gate;
  const auto watch = [&]() -> Task<> {
    left = time_left();
    co_await yield_now();
    left = time_left();
    co_await shield(gate.wait());
    left = time_left();
    throw std::runtime_error("late");
  };
  auto limited = timeout(10s, watch());
  clock.advance(1h);
  CHECK(poller.poll(limited).is_pending());
  CHECK(left == 10s);
  CHECK(!time_left());
  clock.advance(3s);
  CHECK(poller.poll(limited).is_pending());
  CHECK(left == 7s);
  clock.advance(8s);
  CHECK(poller.poll(limited).is_pending());
  gate.open();
  CHECK_THROWS_WITH(static_cast<void>(poller.drain(limited)), "late");
  CHECK(left == 0s);
  CHECK(!current_deadline());
}

TEST_CASE("a timeout that lasts for ever is no deadline") {
  CHECK(block_on(timeout(std::chrono::hours::max(), sees(0))).has_value());
}

}  // namespace
}  // namespace rouse::test
