#include <algorithm>
#include <array>
#include <cstdint>
#include <latch>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <utility>
#include <vector>

#include "flow/steps.hpp"
#include "support/allocations.hpp"

namespace rouse::test {
namespace {

Task<int> sum(Task<int> first, Task<int> second) {
  const auto [a, b] = co_await parallel(std::move(first), std::move(second));
  co_return a + b;
}

/// Counts the frames of a tree.
struct Forest {
  Task<int> leaves(int depth) { return grow(depth, census.token()); }

  Task<int> grow(int depth, Census::Token) {
    if (depth > 0) {
      const auto [a, b] = co_await parallel(leaves(depth - 1), leaves(depth - 1));
      co_return a + b;
    }
    most_alive = std::max(most_alive.load(), census.alive());
    ++visited;
    co_return 1;
  }

  Census census;
  std::atomic<int> most_alive = 0;
  std::atomic<int> visited = 0;
};

constexpr int tree_depth = under_asan || under_tsan ? 12 : 16;
constexpr int endless_depth = 50;

TEST_CASE("parallel gives each result in its place, with any number of workers or none") {
  const auto mixed = [] { return parallel(value(1), yield_now(), sum(value(2), value(3))); };
  CHECK(block_on(mixed) == std::tuple(1, std::monostate(), 5));
  CHECK(block_on(Forest().leaves(6)) == 64);
  on_each_runtime([&](Runtime& runtime) {
    CHECK(runtime.block_on(mixed) == std::tuple(1, std::monostate(), 5));
    Forest forest;
    CHECK(runtime.block_on(forest.leaves(tree_depth)) == 1 << tree_depth);
    CHECK(forest.census.alive() == 0);
  });
}

TEST_CASE("forks that nobody steals allocate only their frames, and memory grows with the depth only") {
  Runtime runtime({.workers = 1});
  Forest forest;
  const std::size_t allocations = runtime.block_on([&]() -> Task<std::size_t> {
    const std::size_t before = allocations_on_this_thread();
    co_await forest.leaves(tree_depth);
    co_return allocations_on_this_thread() - before;
  });
  const int pool_set_up = 4;
  CHECK(std::cmp_less_equal(allocations, under_asan ? forest.census.destroyed() : pool_set_up));
  CHECK(runtime.metrics().tasks_spawned == 1);
  CHECK(forest.most_alive <= 2 * tree_depth + 1);
}

Task<int> meet(std::latch& meeting, Task<int> then) {
  meeting.arrive_and_wait();
  co_return co_await then;
}

TEST_CASE("a fork that runs inline may be a Task that has started, is empty, awaits, yields or throws") {
  const auto gated = [](Gate gate) -> Task<int> {
    co_await gate;
    co_return 1;
  };
  const auto yielding = []() -> Task<int> {
    co_await yield_now();
    co_return 1;
  };
  const auto awaiting = []() -> Task<int> { co_return co_await value(1); };
  const auto throwing = []() -> Task<int> {
    throw std::runtime_error("thrown");
    co_return 1;
  };
  // Only a nested `parallel` runs inline, and only between two readings of the clock.
  const auto nested = [](Task<int> fork) -> Task<int> {
    for (int i = 0; i < 4; ++i) co_await sum(value(0), value(0));
    co_return co_await sum(value(1), std::move(fork));
  };
  Runtime runtime({.workers = 1});
  const auto run = [&](Task<int> fork) { return runtime.block_on(sum(nested(std::move(fork)), value(0))); };

  const Gate gate;
  Task<int> started = gated(gate);
  CHECK(Poller().poll(started).is_pending());
  gate.open();
  CHECK(run(std::move(started)) == 2);
  CHECK(run(awaiting()) == 2);
  CHECK(run(yielding()) == 2);
  CHECK_THROWS_WITH(run(throwing()), "thrown");
  CHECK_MISUSE(run({}), "moved from");
}

TEST_CASE("a fork is stolen while the first blocks its worker, and may give a value or throw") {
  Runtime runtime({.workers = 3});
  std::latch three(3);
  CHECK(runtime.block_on(sum(sum(meet(three, value(1)), meet(three, value(2))), meet(three, value(4)))) == 7);
  std::latch two(2);
  CHECK_THROWS_WITH(runtime.block_on(sum(meet(two, forever()), meet(two, failing("stolen")))), "stolen");
}

Task<int> open_gate(Gate gate) {
  gate.open();
  co_return 1;
}

Task<int> spin_until(std::atomic<int>& counter) {
  while (counter == 0) co_await sleep(0s);
  co_return 1;
}

TEST_CASE("each fork on the way down to a slow leaf can be stolen, even just after a quick computation") {
  constexpr int depth = 50;
  struct Comb {
    Task<> tooth() {
      ++teeth;
      co_return;
    }
    Task<> spine(int levels) {
      if (levels == 0) co_return eventually([this] { return teeth == depth; });
      co_await parallel(spine(levels - 1), tooth());
    }
    std::atomic<int> teeth = 0;
  };
  Runtime runtime({.workers = 2});
  for (int round = 0; round < 20; ++round) {
    Comb comb;
    Forest forest;
    runtime.block_on([&]() -> Task<> {
      co_await forest.leaves(7);
      co_await comb.spine(depth);
    });
    CHECK(comb.teeth == depth);
  }
}

TEST_CASE("a fork may wait for a later fork, even by spinning") {
  on_each_runtime([](Runtime& runtime) {
    const Gate gate;
    CHECK(runtime.block_on(sum(sum(after(gate, 1), value(1)), open_gate(gate))) == 3);
    std::atomic<int> counter = 0;
    CHECK(runtime.block_on(sum(spin_until(counter), count_up(counter))) == 2);
  });
}

TEST_CASE("an exception or a cancellation waits for the forks that run elsewhere") {
  for (const bool cancelled : {false, true}) {
    Unhandled unhandled;
    Runtime runtime({.workers = 2, .on_unhandled_exception = unhandled.handler()});
    const Lingering slow;
    const Gate trigger;
    auto handle = runtime.spawn(sum(fail_after(trigger, "first"), linger(slow)));
    slow.block_until_polled();
    cancelled ? handle.cancel() : trigger.open();
    slow.block_until_draining();
    CHECK(!handle.is_finished());
    slow.fail("second");
    CHECK_THROWS_WITH(block_on(handle), cancelled ? "second" : "first");
    CHECK(unhandled.messages() == (cancelled ? Strings() : Strings{"second"}));
  }
  check_cancellation_at_each_stage([](Task<int> a, Task<int> b) { return parallel(std::move(a), std::move(b)); });
}

TEST_CASE("other tasks get their turns during an endless computation, which can be cancelled") {
  on_each_runtime([](Runtime& runtime) {
    Forest forest;
    auto handle = runtime.spawn(forest.leaves(endless_depth));
    eventually([&] { return forest.visited > 0; });
    std::atomic<int> turns = 0;
    for (int turn = 1; turn <= 5; ++turn) CHECK(runtime.block_on(count_up(turns)) == turn);
    handle.cancel();
    CHECK_THROWS_AS(block_on(handle), Cancelled);
    CHECK(forest.census.alive() == 0);
  });
}

Task<int> chain(int length, bool deep_first, const Gate& bottom) {
  if (length == 0) co_return co_await after(bottom, 0);
  std::array forks{value(1), chain(length - 1, deep_first, bottom)};
  if (deep_first) std::swap(forks[0], forks[1]);
  const auto [a, b] = co_await parallel(std::move(forks[0]), std::move(forks[1]));
  co_return a + b;
}

TEST_CASE("a task that overruns its slice and yields does not use up the slice of the next task") {
  Runtime runtime({.workers = 1});
  runtime.block_on([]() -> Task<> {
    const auto other = spawn(sum(value(1), value(2)));
    for (int turn = 0; turn < 5; ++turn) {
      co_await parallel(value(1), value(2));
      std::this_thread::sleep_for(1ms);
      co_await yield_now();
    }
    CHECK(other.is_finished());
  });
}

TEST_CASE("a linear recursion 100,000 deep finishes or is cancelled without overflowing the stack") {
  const int length = scaled(100'000);
  on_each_runtime([&](Runtime& runtime) {
    for (const bool deep_first : {false, true}) {
      const std::array<Gate, 2> bottoms;
      bottoms[0].open();
      CHECK(runtime.block_on(chain(length, deep_first, bottoms[0])) == length);
      auto handle = runtime.spawn(chain(length, deep_first, bottoms[1]));
      bottoms[1].block_until_polled();
      handle.cancel();
      CHECK_THROWS_AS(block_on(handle), Cancelled);
    }
  });
}

TEST_CASE("parallel_for calls its body once for each index") {
  const int count = scaled(100'000);
  std::vector<int> calls(count);
  const auto call = [&](int i) { ++calls[i + 5]; };
  block_on(parallel_for(-5, count - 5, call));
  on_each_runtime([&](Runtime& runtime) {
    runtime.block_on(parallel_for(-5, count - 5, call));
    runtime.block_on(parallel_for(3, 3, call));
    runtime.block_on(parallel_for(3, -3, call));
  });
  CHECK(std::ranges::count(calls, 4) == count);

  std::atomic<int> bytes = 0;
  using Limits = std::numeric_limits<std::int8_t>;
  block_on(parallel_for(Limits::min(), Limits::max(), [&](std::int8_t) { ++bytes; }));
  CHECK(bytes == 255);
  CHECK_THROWS_AS(static_cast<void>(parallel_for(-1, 5U, [](unsigned) {})), std::invalid_argument);
}

TEST_CASE("parallel_for uses other workers, and awaits the futures that its body returns") {
  Runtime runtime({.workers = 2});
  std::latch meeting(2);
  runtime.block_on(parallel_for(0, 2, [&](int) { meeting.arrive_and_wait(); }));
  std::atomic<int> counter = 0;
  runtime.block_on(parallel_for(0, 100, [&](int) { return count_up(counter); }));
  CHECK(counter == 100);
}

TEST_CASE("an endless parallel_for stops at an exception or a cancellation") {
  on_each_runtime([](Runtime& runtime) {
    std::atomic<std::int64_t> calls = 0;
    const auto throw_once = [&](std::int64_t) {
      if (++calls == 100) throw std::runtime_error("enough");
    };
    constexpr std::int64_t endless = std::numeric_limits<std::int64_t>::max();
    CHECK_THROWS_WITH(runtime.block_on(parallel_for(0, endless, throw_once)), "enough");

    const std::int64_t before = calls;
    auto handle = runtime.spawn(parallel_for(0, endless, throw_once));
    eventually([&] { return calls > before; });
    handle.cancel();
    CHECK_THROWS_AS(block_on(handle), Cancelled);
  });
}

}  // namespace
}  // namespace rouse::test
