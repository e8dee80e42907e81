// Which task runs when and where, and when workers park.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <latch>
#include <limits>
#include <mutex>
#include <random>
#include <thread>
#include <utility>

#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/runtime/yield_now.hpp>
#include <rouse/time/sleep.hpp>

#include "scheduler/tuning.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

std::uint64_t total(std::uint64_t WorkerMetrics::* count, const Runtime& runtime) {
  std::uint64_t sum = 0;
  for (const WorkerMetrics& worker : runtime.metrics().workers) sum += worker.*count;
  return sum;
}

/// Two futures that do nothing but wake each other.
class Rally {
 public:
  explicit Rally(int strokes) : strokes_left_(strokes) {}

  auto player(int side) {
    return poll_fn([this, side](Context& cx) { return play(side, cx); });
  }

 private:
  Poll<> play(int side, Context& cx) {
    std::unique_lock guard(mutex_);
    Waker other;
    if (turn_ == side && strokes_left_ > 0) {
      --strokes_left_;
      turn_ = 1 - side;
      other = std::move(wakers_.at(turn_));
    }
    const bool is_over = strokes_left_ == 0;
    wakers_.at(side) = cx.waker();
    guard.unlock();
    other.wake();
    if (is_over) return ready;
    return pending;
  }

  std::mutex mutex_;
  std::array<Waker, 2> wakers_;
  int turn_ = 0;
  int strokes_left_;
};

Task<> count_down_after(Gate gate, std::latch& latch) {
  co_await gate;
  latch.count_down();
}

TEST_CASE("a task is polled once at first, and then once for any number of wakes that come together") {
  Runtime runtime({.workers = 1});
  const Gate gate;
  JoinHandle<> handle = runtime.spawn(gate.wait());
  gate.block_until_polled();
  const auto on_the_worker = [&](int wakes) {
    runtime.block_on([&]() -> Task<> {
      for (int i = 0; i < wakes; ++i) gate.waker().wake_by_ref();
      co_await yield_now();
    });
  };
  on_the_worker(0);
  CHECK(gate.polls() == 1);
  on_the_worker(5);
  CHECK(gate.polls() == 2);
  gate.open();
  runtime.run();
  CHECK(gate.polls() == 3);
  CHECK(total(&WorkerMetrics::polls, runtime) == 3 + 2 * 2);
  CHECK(runtime.metrics().tasks_spawned == 3);
  CHECK(runtime.metrics().tasks_alive == 0);
}

TEST_CASE("a wake from another thread during a poll brings another poll") {
  on_each_runtime([](Runtime& runtime) {
    int polls = 0;
    runtime.block_on(poll_fn([&](Context& cx) -> Poll<> {
      if (++polls == 2) return ready;
      std::jthread([waker = cx.waker()]() mutable { waker.wake(); }).join();
      return pending;
    }));
    CHECK(polls == 2);
  });
}

TEST_CASE("spawned and yielding tasks take turns in the order in which they came") {
  Runtime runtime({.workers = 1});
  std::string order;
  const auto twice = [&](char name) -> Task<> {
    order += name;
    co_await yield_now();
    order += name;
  };
  runtime.spawn([&]() -> Task<> {
    for (const char name : {'a', 'b', 'c'}) spawn(twice(name));
    co_return;
  });
  runtime.run();
  CHECK(order == "abcabc");
}

TEST_CASE("a burst that makes a local queue grow runs each task once") {
  on_each_runtime([](Runtime& runtime) {
    std::vector<int> runs(std::max(scaled(100'000), 10'000));
    const auto count = [](int& run) -> Task<> {
      co_await yield_now();
      ++run;
    };
    runtime.spawn([&]() -> Task<> {
      for (int& run : runs) spawn(count(run));
      if (runtime.workers() == 1) CHECK(runtime.metrics().workers.at(0).queue_depth == runs.size());
      co_return;
    });
    runtime.run();
    CHECK(std::ranges::count(runs, 1) == std::ssize(runs));
  });
}

TEST_CASE("a peer steals what a blocked worker has spawned") {
  // More might fill the ring during a steal. The next child would then go through the injection queue, and not be
  // stolen.
  constexpr int children = detail::first_queue_capacity - 1;
  std::latch all_ran(children);
  Runtime runtime({.workers = 2});
  const Gate open;
  open.open();
  runtime.block_on([&]() -> Task<> {
    for (int i = 0; i < children; ++i) spawn(count_down_after(open, all_ran));
    all_ran.wait();
    co_return;
  });
  CHECK(total(&WorkerMetrics::steals, runtime) == children);
}

TEST_CASE("a task that is woken by a task which then never yields is run by the idle peer") {
  const Gate gate;
  std::latch woken_ran(1);
  Runtime runtime({.workers = 2});
  runtime.spawn(count_down_after(gate, woken_ran));
  block_until_threads_rest("rouse-");
  runtime.block_on([&]() -> Task<> {
    gate.open();
    woken_ran.wait();
    co_return;
  });
  CHECK(gate.polls() == 2);
}

TEST_CASE("two tasks that only wake each other unpark the peer for fewer than 1 in 100 messages") {
  constexpr int messages = 100'000;
  Rally rally(messages);
  Runtime runtime({.workers = 2});
  for (const int side : {0, 1}) runtime.spawn(rally.player(side));
  runtime.run();
  CHECK(total(&WorkerMetrics::parks, runtime) < messages / 100);
}

TEST_CASE("tasks of two runtimes wake each other, and each stays on its own runtime") {
  constexpr int messages = scaled(10'000);
  Rally rally(messages);
  Runtime left({.workers = 1});
  Runtime right({.workers = 2});
  JoinHandle<> away = right.spawn(rally.player(1));
  left.block_on([&]() -> Task<> {
    co_await rally.player(0);
    co_await away;
  });
  CHECK(total(&WorkerMetrics::polls, left) >= messages / 2);
  CHECK(total(&WorkerMetrics::polls, right) >= messages / 2);
}

TEST_CASE("tasks that are always ready leave turns for timers, for local tasks and for those from outside") {
  Rally rally(std::numeric_limits<int>::max());
  Runtime runtime({.workers = 1});
  SUBCASE("a zero sleep") {
    runtime.spawn([]() -> Task<> {
      for (;;) co_await sleep(0s);
    });
  }
  SUBCASE("a child that ends at once") {
    runtime.spawn([]() -> Task<> {
      for (;;) co_await spawn(sleep(0s));
    });
  }
  SUBCASE("two that wake each other") {
    for (const int side : {0, 1}) runtime.spawn(rally.player(side));
  }
  for (int round = 0; round < 10; ++round) {
    runtime.block_on([]() -> Task<> {
      co_await sleep(100us);
      co_await spawn(yield_now());
    });
  }
  CHECK(runtime.metrics().tasks_alive > 0);
}

TEST_CASE("a million wakes from outside, while the workers park, are all delivered; then all threads are idle") {
  for (const std::size_t workers : {1, 2}) {
    CAPTURE(workers);
    constexpr int wakes = scaled(500'000);
    std::atomic<int> sent = 0;
    std::atomic<int> seen = 0;
    const Gate never;
    Runtime runtime({.workers = workers, .thread_name = "idle"});
    runtime.spawn(sleep(1h));
    runtime.spawn(poll_fn([&, gate = never.wait()](Context& cx) mutable {
      seen = sent.load();
      seen.notify_one();
      return gate.poll(cx);
    }));
    never.block_until_polled();
    const Waker waker = never.waker();

    std::minstd_rand random(workers);
    while (sent < wakes) {
      ++sent;
      waker.wake_by_ref();
      // A later wake would hide the loss of this wake, so now and then the test waits until this wake has arrived.
      if (random() % 32 == 0 || sent == wakes) {
        for (int last = seen; last != sent; last = seen) seen.wait(last);
        detail::spin(random() % 1024);
      }
      detail::spin(random() % 32);
    }
    CHECK(seen == wakes);

    runtime.block_on([]() -> Task<> { co_await spawn(sleep(1us)); });  // activates the monitor and the timer thread
    CHECK(block_until_threads_rest("rouse-timer") == 1);
    CHECK(block_until_threads_rest("idle-") == workers + 1);  // with the monitor
    const std::uint64_t parks = total(&WorkerMetrics::parks, runtime);
    block_until_threads_rest("idle-");
    CHECK(total(&WorkerMetrics::parks, runtime) == parks);
  }
}

}  // namespace
}  // namespace rouse::test
