// A runtime from its options to its destruction, and what outlives it.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <latch>
#include <optional>
#include <stdexcept>
#include <system_error>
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

Task<> hold(Gate gate, Census::Token = {}) { co_await gate; }

Task<> call(std::function<void()> function) {
  function();
  co_return;
}

/// A future whose drain needs a timer and a worker, and spawns a task.
class SlowExit {
 public:
  SlowExit(Gate gate, JoinHandle<>& spawned_late) : gate_(std::move(gate)), spawned_late_(&spawned_late) {}

  Poll<> poll(Context& cx) { return gate_.poll(cx); }

  Drain<> poll_cancel(Context& cx) {
    if (nap_.poll(cx).is_pending()) return pending;
    *spawned_late_ = spawn(call([] {}));
    return std::nullopt;
  }

 private:
  Gate gate_;
  JoinHandle<>* spawned_late_;
  Sleep nap_ = sleep(1ms);
};

/// Makes a blocking call on a thread of its own. The destructor waits for the call to return.
class WaitingCall {
 public:
  explicit WaitingCall(const std::function<void()>& function)
      : thread_([this, function] {
          function();
          has_returned_ = true;
        }) {
    pthread_setname_np(thread_.native_handle(), "rouse-caller");
  }

  /// True if the call has not returned, although its thread and the workers have all gone idle.
  bool still_waits() const {
    block_until_threads_rest("rouse-");
    return !has_returned_;
  }

 private:
  std::atomic<bool> has_returned_ = false;
  std::jthread thread_;
};

TEST_CASE("an invalid option is refused, with its name in the message") {
  const auto start = [](const RuntimeOptions& options) { const Runtime runtime(options); };
  CHECK_THROWS_WITH_AS(start({.workers = 0}), doctest::Contains("workers must be from 1"), std::invalid_argument);
  CHECK_THROWS_WITH_AS(start({.workers = static_cast<std::size_t>(-1)}), doctest::Contains("not -1"),
                       std::invalid_argument);
  CHECK_THROWS_WITH_AS(start({.max_tasks = 0}), doctest::Contains("max_tasks is 0"), std::invalid_argument);
}

TEST_CASE("spawning with no runtime says so") {
  CHECK_FALSE(on_worker());
  CHECK_MISUSE(spawn(hold({})), "rouse::spawn() was called with no runtime");
  CHECK_MISUSE(static_cast<void>(try_spawn(hold({}))), "rouse::try_spawn() was called with no runtime");
  CHECK_MISUSE(block_on(call([] { current_spawner(); })), "no runtime");
  CHECK_MISUSE(Spawner().spawn(hold({})), "Spawner is empty");
}

TEST_CASE("a task that would block its worker gets an error that says what to do instead") {
  Runtime runtime({.workers = 1});
  CHECK_MISUSE(runtime.block_on(call([] { block_on(hold({})); })), "co_await the future instead");
  CHECK_MISUSE(runtime.block_on(call([&] { runtime.block_on(hold({})); })), "Runtime::block_on() was called inside");
  CHECK_MISUSE(runtime.block_on(call([&] { runtime.run(); })), "call it from an ordinary thread");
  CHECK_MISUSE(runtime.block_on(call([&] { runtime.shutdown(0s); })), "Runtime::shutdown() was called inside");
  CHECK_NOTHROW(runtime.block_on(call([] { CHECK(on_worker()); })));
}

TEST_CASE("a task that destroys its own runtime ends the program with advice") {
  const ChildResult child = run_in_child([] {
    std::optional<Runtime> runtime(std::in_place);
    runtime->block_on(call([&] { runtime.reset(); }));
  });
  CHECK_MESSAGE(child.aborted_with("give tasks a Spawner instead"), child.output);
}

TEST_CASE("run returns once every task has ended and every copy of a spawner is gone, and can be called again") {
  on_each_runtime([](Runtime& runtime) {
    runtime.run();
    Spawner smuggled;
    block_on(runtime.spawner().spawn(call([&] { smuggled = current_spawner(); })));
    const WaitingCall running([&] { runtime.run(); });
    CHECK(running.still_waits());  // for the spawner alone

    const Gate gate;
    std::exchange(smuggled, {}).spawn(hold(gate));
    CHECK(running.still_waits());  // for the task alone
    gate.open();
  });
}

TEST_CASE("at max_tasks a spawn is refused, the tasks are unharmed, and a task that ends makes room") {
  constexpr int limit = 10'000;
  Census census;
  Runtime runtime({.workers = 2, .max_tasks = limit});
  const std::vector<Gate> gates(limit);
  std::vector<JoinHandle<>> handles;
  handles.reserve(limit);
  for (const Gate& gate : gates) handles.push_back(runtime.spawn(hold(gate)));

  Task<> extra = hold({}, census.token());
  CHECK_THROWS_WITH_AS(runtime.spawner().spawn(hold({})), "too many tasks queued", std::system_error);
  CHECK_THROWS_WITH(runtime.block_on(call([] { spawn(hold({})); })), "too many tasks queued");
  CHECK(runtime.spawner().try_spawn(std::move(extra)).error() == Errc::too_many_tasks);
  CHECK(census.alive() == 1);

  gates.back().open();
  block_on(handles.back());
  handles.pop_back();
  CHECK(runtime.try_spawn(std::move(extra)).has_value());
  CHECK_FALSE(runtime.try_spawn(hold({})).has_value());

  for (const Gate& gate : gates) gate.open();
  CHECK_NOTHROW(std::ranges::for_each(handles, [](JoinHandle<>& handle) { block_on(handle); }));
}

TEST_CASE("a spawn that throws does not count towards max_tasks") {
  struct Uncopyable : YieldNow {
    Uncopyable() = default;
    Uncopyable(const Uncopyable& other) : YieldNow(other) { throw std::runtime_error("no copy"); }
  };
  Runtime runtime({.workers = 1, .max_tasks = 1});
  CHECK_THROWS_WITH(runtime.spawn(Uncopyable()), "no copy");
  CHECK(runtime.try_spawn(hold({})).has_value());
}

TEST_CASE("shutdown waits for tasks that end in time, and cancels whatever is spawned afterwards") {
  on_each_runtime([](Runtime& runtime) {
    const Spawner does_not_delay_it = runtime.spawner();
    const Gate end;
    JoinHandle<> in_time = runtime.spawn(hold(end));
    {
      const WaitingCall shutting_down([&] { CHECK(runtime.shutdown(std::chrono::hours::max())); });
      CHECK(shutting_down.still_waits());
      end.open();
    }
    CHECK_NOTHROW(in_time.take());

    const Gate gate;
    CHECK_THROWS_AS(block_on(does_not_delay_it.spawn(hold(gate))), Cancelled);
    CHECK_THROWS_AS(runtime.block_on(hold(gate)), Cancelled);
    CHECK(gate.polls() == 0);
  });
}

TEST_CASE("at its deadline shutdown cancels waiting and busy tasks, and returns without waiting for a drain") {
  on_each_runtime([](Runtime& runtime) {
    const Lingering lingering;
    JoinHandle<int> slow = runtime.spawn(lingering.future());
    const Gate never;
    JoinHandle<> waiting = runtime.spawn(hold(never));
    std::atomic<bool> is_busy = false;
    JoinHandle<> busy = runtime.spawn([&]() -> Task<> {
      for (is_busy = true;;) co_await yield_now();
    });
    never.block_until_polled();
    eventually([&] { return is_busy.load(); });
    lingering.block_until_polled();
    CHECK_FALSE(runtime.shutdown(1ms));
    CHECK_THROWS_AS(block_on(waiting), Cancelled);
    CHECK_THROWS_AS(block_on(busy), Cancelled);
    lingering.block_until_draining();
    lingering.finish(9);
    CHECK(block_on(slow) == 9);
  });
}

TEST_CASE("shutdown does not miss a task that is in its first poll") {
  std::latch cancelled(1);
  const Gate gate;
  Runtime runtime({.workers = 1});
  JoinHandle<> handle = runtime.spawn(poll_fn([&](Context& cx) {
    const Poll<> answer = gate.wait().poll(cx);
    cancelled.wait();
    return answer;
  }));
  gate.block_until_polled();
  CHECK_FALSE(runtime.shutdown(0s));
  cancelled.count_down();
  CHECK_THROWS_AS(block_on(handle), Cancelled);
}

TEST_CASE("the destructor cancels every task, and waits for each drain") {
  for (int round = 0; round < scaled(200); ++round) {
    Census census;
    const Gate gate;
    JoinHandle<> spawned_late;
    {
      Runtime runtime({.workers = 2});
      runtime.spawn(SlowExit(gate, spawned_late));
      gate.block_until_polled();
      for (int i = 0; i < 200; ++i) runtime.spawn(hold({}, census.token()));
    }
    REQUIRE(census.destroyed() == 200);
    REQUIRE_THROWS_AS(spawned_late.take(), Cancelled);
  }
}

TEST_CASE("a destructor that is kept waiting names the tasks that are left") {
  const ChildResult child = run_in_child([] {
    // The child's output is a pipe, which it cannot read. A file lets the child see when the report has come.
    const int output = dup(STDERR_FILENO);
    const int report = memfd_create("report", 0);
    dup2(report, STDERR_FILENO);
    const Lingering lingering;
    const std::jthread rescuer([&] {
      off_t start = 0;
      eventually([&] { return sendfile(output, report, &start, 4096) > 0; });
      dup2(output, STDERR_FILENO);
      lingering.let_go();
    });
    Runtime runtime({.workers = 1});
    runtime.spawn(lingering.future(), {.name = "straggler"});
  });
  CAPTURE(child.output);
  CHECK(child.succeeded());
  CHECK(child.printed("still waiting for cancelled tasks"));
  CHECK(child.printed("\"straggler\", cancelled and waiting, spawned at"));
}

TEST_CASE("a spawner, a waker and a handle outlive their runtime") {
  Census census;
  const Gate gate;
  Spawner spawner;
  JoinHandle<> handle;
  {
    Runtime runtime({.workers = 1});
    spawner = runtime.spawner();
    handle = spawner.spawn(hold(gate, census.token()));
    gate.block_until_polled();
  }
  gate.waker().wake_by_ref();
  gate.open();
  CHECK_THROWS_AS(handle.take(), Cancelled);

  JoinHandle<> spawned_late;
  CHECK_THROWS_AS(spawner.spawn(SlowExit(gate, spawned_late)).take(), Cancelled);
  CHECK_THROWS_AS(spawned_late.take(), Cancelled);
  CHECK(census.destroyed() == 1);
  CHECK(gate.polls() == 1);
}

TEST_CASE("another thread spawns and wakes all through a runtime's destruction") {
  for (int round = 0; round < scaled(200); ++round) {
    Census census;
    const Gate gate;
    std::optional<Runtime> runtime(std::in_place, RuntimeOptions{.workers = 2});
    runtime->spawn(hold(gate));
    gate.block_until_polled();
    std::jthread outside_thread([&, spawner = runtime->spawner(), waker = gate.waker()](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
        spawner.spawn(hold({}, census.token()));
        waker.wake_by_ref();
      }
    });
    gate.block_until_polled(2);
    runtime.reset();
    outside_thread = {};
    REQUIRE(census.alive() == 0);
  }
}

}  // namespace
}  // namespace rouse::test
