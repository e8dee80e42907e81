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

// The scheduler's constants, from which the bounds on waiting follow.
constexpr std::size_t local_queue_capacity = 4096;
constexpr std::size_t backlog_from = 256;  ///< With this many tasks queued, a worker takes injected tasks singly.
constexpr std::size_t polls_per_tick = 31;
constexpr std::size_t injected_in_a_row = 256;  ///< Tasks taken from one producer before the next has its turn.

/// How many polls three tasks had to wait for, and what was queued before them.
struct Waits {
  std::size_t queued = 0;
  std::size_t injected = 0;
  std::uint64_t timer = 0;
  std::uint64_t local = 0;
  std::uint64_t outside = 0;
};

/// This task occupies the only worker until all three tasks are queued, so the speed of other threads does not enter
/// the counts.
Task<Waits> measure_waits(Runtime& runtime) {
  const auto polls = [&runtime]() -> Task<std::uint64_t> { co_return total(&WorkerMetrics::polls, runtime); };
  Sleep timer = sleep(1h);
  bool is_set = false;
  const auto sleeper = [&]() -> Task<std::uint64_t> {
    is_set = true;
    co_await timer;
    co_return co_await polls();
  };
  JoinHandle<std::uint64_t> timed = spawn(sleeper());
  while (!is_set) co_await yield_now();

  const Metrics before = runtime.metrics();
  timer.reset(0s);
  eventually([&] { return runtime.metrics().injection_queue_depth > before.injection_queue_depth; });
  JoinHandle<std::uint64_t> outside;
  std::jthread([&] { outside = runtime.spawn(polls()); }).join();
  JoinHandle<std::uint64_t> local = spawn(polls());

  const WorkerMetrics& worker = before.workers.at(0);
  Waits waits{.queued = worker.queue_depth, .injected = before.injection_queue_depth};
  waits.timer = co_await timed - worker.polls;
  waits.local = co_await local - worker.polls;
  waits.outside = co_await outside - worker.polls;
  co_return waits;
}

/// Measures several times, since a wait depends on where the worker is in its cycles.
void check_waits(Runtime& runtime, const std::function<void(const Waits&)>& check) {
  for (int round = 0; round < 10; ++round) check(runtime.block_on(measure_waits(runtime)));
}

/// The tasks are spawned on the worker, so only an overflow can put them in the injection queue.
Task<> spawn_yielders(std::size_t count) {
  const auto yielder = []() -> Task<> {
    for (;;) co_await yield_now();
  };
  for (std::size_t i = 0; i < count; ++i) spawn(yielder);
  co_return;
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

TEST_CASE("a burst that overflows a local queue runs each task once") {
  on_each_runtime([](Runtime& runtime) {
    std::vector<int> runs(std::max(scaled(100'000), 10'000));
    const auto count = [](int& run) -> Task<> {
      co_await yield_now();
      ++run;
    };
    runtime.spawn([&]() -> Task<> {
      for (int& run : runs) spawn(count(run));
      // Peers may steal too fast for the local queue to fill.
      if (runtime.workers() == 1) CHECK(runtime.metrics().injection_queue_depth > 0);
      co_return;
    });
    runtime.run();
    CHECK(std::ranges::count(runs, 1) == std::ssize(runs));
  });
}

TEST_CASE("a peer steals what a blocked worker has spawned") {
  constexpr int children = 1000;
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
  check_waits(runtime, [](const Waits& waits) {
    CHECK(waits.timer <= 2 * polls_per_tick);
    CHECK(waits.outside <= 2 * polls_per_tick);
    CHECK(waits.local <= polls_per_tick);
  });
  CHECK(runtime.metrics().tasks_alive > 0);
}

TEST_CASE("a worker with a backlog leaves turns for timers, for local tasks and for those from outside") {
  static constexpr std::size_t busy = 1000;
  Runtime runtime({.workers = 1});
  runtime.block_on(spawn_yielders(busy));
  check_waits(runtime, [](const Waits& waits) {
    REQUIRE(waits.queued > backlog_from);
    REQUIRE(waits.injected == 0);
    CHECK(waits.timer <= 2 * polls_per_tick);
    CHECK(waits.outside <= 2 * polls_per_tick);
    CHECK(waits.local <= busy + 3);  // one turn for each task
  });
}

TEST_CASE("a worker whose local queue overflows leaves turns for timers, for local tasks and for those from outside") {
  static constexpr std::size_t busy = 5000;
  Runtime runtime({.workers = 1});
  runtime.block_on(spawn_yielders(busy));
  check_waits(runtime, [](const Waits& waits) {
    // An overflow moves one batch out of the local queue.
    constexpr std::size_t least_in_local_queue = local_queue_capacity - backlog_from;
    REQUIRE(waits.queued >= least_in_local_queue);
    REQUIRE(waits.injected >= busy - local_queue_capacity);
    // The worker, the timer thread and two outside threads have each put tasks in the injection queue.
    constexpr std::size_t producers = 4;
    CHECK(waits.timer <= producers * injected_in_a_row * polls_per_tick);
    CHECK(waits.outside <= producers * injected_in_a_row * polls_per_tick);
    // A task may go through the local queue, overflow just before its turn, and then wait behind the rest of the
    // overflow.
    CHECK(waits.local <= 2 * local_queue_capacity + (busy - least_in_local_queue) * polls_per_tick);
  });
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
    CHECK(block_until_threads_rest("idle-") == (workers > 1 ? workers + 1 : 1));  // with the monitor
    const std::uint64_t parks = total(&WorkerMetrics::parks, runtime);
    block_until_threads_rest("idle-");
    CHECK(total(&WorkerMetrics::parks, runtime) == parks);
  }
}

}  // namespace
}  // namespace rouse::test
