#include <unistd.h>

#include <latch>
#include <memory>
#include <thread>

#include <rouse/runtime/blocking.hpp>
#include <rouse/time/timeout.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {

TEST_CASE("a blocking call gives its result or exception, off the workers") {
  on_each_executor([](Executor& executor) {
    executor.start([]() -> Task<> {
      const std::unique_ptr<bool> was_on_worker =
          co_await spawn_blocking([] { return std::make_unique<bool>(on_worker()); });
      CHECK_FALSE(*was_on_worker);
    });
  });
  CHECK_THROWS_WITH(block_on(spawn_blocking([] { throw std::runtime_error("failed"); })), "failed");
}

TEST_CASE("the blocking pool grows to its limit, and shrinks when idle") {
  Runtime runtime({.workers = 1, .max_blocking_threads = 3, .blocking_idle_time = 1ms});
  std::latch go(1);
  std::vector<JoinHandle<>> calls;
  for (int i = 0; i < 5; ++i) calls.push_back(runtime.spawn(spawn_blocking([&] { go.wait(); })));
  eventually([&] {
    const BlockingMetrics pool = runtime.metrics().blocking;
    return pool.running == 3 && pool.queued == 2;
  });
  CHECK(runtime.metrics().blocking.threads == 3);
  go.count_down();
  for (JoinHandle<>& call : calls) block_on(call);
  eventually([&] { return runtime.metrics().blocking.threads == 0; });
  CHECK(runtime.block_on(spawn_blocking([] { return 7; })) == 7);
  CHECK_THROWS_AS(Runtime({.max_blocking_threads = 0}), std::invalid_argument);
}

TEST_CASE("calls that wait for each other all get a thread, whether the threads are new or idle") {
  constexpr int call_count = 8;
  Runtime runtime({.workers = 1, .max_blocking_threads = call_count});
  for (int round = 0; round < 20; ++round) {
    std::latch all_started(call_count);
    std::vector<JoinHandle<>> calls;
    for (int i = 0; i < call_count; ++i) {
      calls.push_back(runtime.spawn(spawn_blocking([&] { all_started.arrive_and_wait(); })));
    }
    for (JoinHandle<>& call : calls) block_on(call);
  }
  CHECK(runtime.metrics().blocking.threads == call_count);
}

TEST_CASE("a cancelled call that has not started never starts, and a call that has started is waited for") {
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  std::latch go(1);
  auto started = runtime.spawn(spawn_blocking([&] {
    go.wait();
    return 7;
  }));
  eventually([&] { return runtime.metrics().blocking.running == 1; });
  bool has_run = false;
  auto unpolled = spawn_blocking([&] { has_run = true; });
  CHECK(Poller().cancel(unpolled));
  started.cancel();
  CHECK(runtime.block_on(timeout(1ms, spawn_blocking([&] { has_run = true; }))).error() == Errc::elapsed);
  CHECK_FALSE(started.is_finished());
  go.count_down();
  CHECK(block_on(started) == 7);
  CHECK_FALSE(runtime.block_on(spawn_blocking([&] { return has_run; })));
}

TEST_CASE("an abandoned call is left running, and its exception reaches the handler") {
  Unhandled unhandled;
  const auto go = std::make_shared<std::latch>(1);
  {
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    runtime.spawn(spawn_blocking(abandonable, [go] {
      go->wait();
      throw std::runtime_error("late");
    }));
    eventually([&] { return runtime.metrics().blocking.running == 1; });
  }
  go->count_down();
  eventually([&] { return unhandled.messages() == Strings{"late"}; });
}

TEST_CASE("a call does not wait for a thread that is destroying the result of an abandoned call") {
  struct SlowToDestroy {
    void operator()(std::latch* meeting) const {
      is_destroying->count_down();
      meeting->arrive_and_wait();
    }
    std::latch* is_destroying;
  };
  std::latch go(1);
  std::latch is_destroying(1);
  std::latch meeting(2);
  Runtime runtime({.workers = 1});
  auto abandoned = runtime.spawn(spawn_blocking(abandonable, [&] {
    go.wait();
    return std::unique_ptr<std::latch, SlowToDestroy>(&meeting, {&is_destroying});
  }));
  eventually([&] { return runtime.metrics().blocking.running == 1; });
  abandoned.cancel();
  CHECK_THROWS_AS(block_on(abandoned), Cancelled);
  go.count_down();
  is_destroying.wait();
  runtime.block_on(spawn_blocking([&] { meeting.arrive_and_wait(); }));
  CHECK(runtime.metrics().blocking.threads == 2);
}

TEST_CASE("shutdown returns at its deadline although a blocking call does not") {
  std::latch go(1);
  Runtime runtime({.workers = 1});
  auto stuck = runtime.spawn(spawn_blocking([&] { go.wait(); }));
  eventually([&] { return runtime.metrics().blocking.running == 1; });
  CHECK_FALSE(runtime.shutdown(1ms));
  CHECK_THROWS_AS(runtime.block_on(sleep(0s)), Cancelled);  // runs after the cancelled task's drain has begun
  CHECK_FALSE(stuck.is_finished());
  go.count_down();
}

TEST_CASE("the process exits although an abandonable call never returns") {
  const ChildResult child = run_in_child([] {
    Runtime runtime({.workers = 1});
    runtime.spawn(spawn_blocking(abandonable, [] { return pause(); }));
    eventually([&] { return runtime.metrics().blocking.running == 1; });
    CHECK_FALSE(runtime.shutdown(1ms));
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace rouse::test
