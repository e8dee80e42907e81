#include <atomic>
#include <optional>
#include <stdexcept>
#include <utility>

#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace rouse::test {
namespace {

Task<Census::Token> hand_back(Gate gate, Census::Token token) {
  co_await gate;
  co_return std::move(token);
}

Gate open_gate() {
  Gate gate;
  gate.open();
  return gate;
}

/// A runtime of one worker, whose unhandled exceptions are collected.
struct Fixture {
  Unhandled unhandled;
  Census census;
  Gate gate;
  Poller poller;
  Runtime runtime{{.workers = 1, .on_unhandled_exception = unhandled.handler()}};
};

TEST_CASE("a handle gives a move-only result or the exception, to a task or to a thread") {
  on_each_runtime([](Runtime& runtime) {
    Census census;
    const Census::Token token = runtime.block_on([&]() -> Task<Census::Token> {
      JoinHandle<Census::Token> child = spawn(hand_back(open_gate(), census.token()));
      co_return co_await child;
    });
    CHECK(census.alive() == 1);
    CHECK_THROWS_WITH_AS(block_on(runtime.spawn(fail_after(open_gate(), "broken"))), "broken", std::runtime_error);
  });
}

TEST_CASE_FIXTURE(Fixture, "the captures of a spawned coroutine lambda live as long as its task") {
  JoinHandle<int> handle = runtime.spawn([this, token = census.token(), value = 7]() -> Task<int> {
    co_await gate;
    co_return value;
  });
  gate.block_until_polled();
  CHECK(census.alive() == 1);
  gate.open();
  CHECK(block_on(handle) == 7);
  CHECK(census.alive() == 0);
}

TEST_CASE_FIXTURE(Fixture, "a handle wakes only the latest waker, and gives its result once") {
  Poller earlier;
  JoinHandle<> handle = runtime.spawn(gate.wait());
  CHECK((earlier.poll(handle).is_pending() && poller.poll(handle).is_pending() && !handle.is_finished()));
  CHECK_MISUSE(handle.take(), "has not finished");
  CHECK(Description(handle).entries == Strings{"another task"});
  gate.open();
  runtime.run();
  CHECK(earlier.wakes() == 0);
  CHECK(poller.wakes() == 1);
  CHECK(earlier.clones() + poller.clones() == 0);

  handle.cancel();  // too late
  CHECK_NOTHROW(handle.take());
  CHECK_MISUSE(static_cast<void>(poller.poll(handle)), "already finished");
  CHECK(poller.cancel(handle));
  handle = {};
  CHECK_MISUSE(handle.cancel(), "is empty");
}

TEST_CASE_FIXTURE(Fixture, "a dropped handle releases its waker, and the task keeps running") {
  {
    auto handle = runtime.spawn(hand_back(gate, census.token()));
    CHECK(poller.poll(handle).is_pending());
  }
  CHECK(poller.clones() == 0);
  gate.block_until_polled();
  const Waker keeps_the_cell = gate.waker();
  gate.open();
  runtime.run();
  CHECK(gate.polls() == 2);
  CHECK(census.alive() == 0);
}

TEST_CASE_FIXTURE(Fixture, "a cancelled task is destroyed without another poll, and its handle throws Cancelled") {
  JoinHandle<Census::Token> handle;
  const auto start = [&] { handle = runtime.spawn(hand_back(gate, census.token())); };
  // The only worker is busy with this poll, so the task cannot run in between.
  const auto cancel_right_after = [&](const std::function<void()>& step) {
    runtime.block_on(poll_fn([&](Context&) -> Poll<> {
      step();
      handle.cancel();
      handle.cancel();
      return ready;
    }));
  };
  int polls = 0;
  SUBCASE("before its first poll") { cancel_right_after(start); }
  SUBCASE("later") {
    start();
    gate.block_until_polled(++polls);
    SUBCASE("while it waits") { handle.cancel(); }
    SUBCASE("when it is woken") {
      cancel_right_after([&] { gate.open(); });
    }
  }
  CHECK_THROWS_AS(block_on(handle), Cancelled);
  CHECK(census.destroyed() == 1);
  CHECK(gate.polls() == polls);
}

TEST_CASE_FIXTURE(Fixture, "draining a handle cancels the task, waits for its drain and gives what that ends with") {
  const Lingering lingering;
  JoinHandle<int> handle = runtime.spawn(lingering.future());
  lingering.block_until_polled();
  CHECK(poller.drain(handle).is_pending());
  lingering.block_until_draining();
  CHECK((poller.drain(handle).is_pending() && !handle.is_finished()));
  SUBCASE("nothing") {
    lingering.let_go();
    runtime.run();
    CHECK(poller.cancel(handle));
  }
  SUBCASE("a value") {
    lingering.finish(3);
    runtime.run();
    CHECK(poller.drain(handle).take().value() == 3);
  }
  SUBCASE("an exception") {
    lingering.fail("late");
    runtime.run();
    CHECK_THROWS_WITH(static_cast<void>(poller.drain(handle)), "late");
  }
  CHECK(poller.wakes() == 1);
}

TEST_CASE_FIXTURE(Fixture, "on_done calls each function once, in order, whatever becomes of the task and the handle") {
  std::vector<int> calls;
  JoinHandle<> handle = runtime.spawn(gate.wait());
  for (const int id : {1, 2, 3}) handle.on_done([&, id, token = census.token()] { calls.push_back(id); });
  CHECK(calls.empty());
  SUBCASE("finished") { gate.open(); }
  SUBCASE("cancelled") { handle.cancel(); }
  SUBCASE("polled and dropped") {
    CHECK(poller.poll(handle).is_pending());
    handle = {};
    gate.open();
  }
  runtime.run();
  CHECK(calls == std::vector{1, 2, 3});
  CHECK(census.alive() == 0);
}

TEST_CASE_FIXTURE(Fixture, "on_done runs at once for a finished task, and what it throws on a worker is reported") {
  JoinHandle<> handle = runtime.spawn(gate.wait());
  handle.on_done([] { throw std::runtime_error("from on_done"); });
  gate.open();
  runtime.run();
  CHECK(unhandled.messages() == Strings{"from on_done"});
  int calls = 0;
  handle.on_done([&] { ++calls; });
  CHECK(calls == 1);
}

TEST_CASE("cancel, on_done and dropping race with the end of a task: one outcome, and everything destroyed once") {
  on_each_runtime([](Runtime& runtime) {
    constexpr int tasks = scaled(50'000);
    // Repeat until some tasks have finished and some were cancelled, which shows that the two really race.
    for (int finished = 0, cancelled = 0; finished == 0 || cancelled == 0;) {
      Census census;
      std::atomic<int> done = 0;
      std::vector<JoinHandle<Census::Token>> kept;
      for (int i = 0; i < tasks; ++i) {
        const Gate gate;
        auto handle = runtime.spawn(hand_back(gate, census.token()));
        gate.open();
        detail::spin(i % 97);
        if (i % 3 == 0) handle.on_done([&] { ++done; });
        handle.cancel();
        if (i % 3 != 0) handle.on_done([&] { ++done; });
        if (i % 2 == 0) kept.push_back(std::move(handle));
      }
      for (JoinHandle<Census::Token>& handle : kept) {
        try {
          const Census::Token result = block_on(handle);
          CHECK((result != nullptr));
          ++finished;
        } catch (const Cancelled&) {
          ++cancelled;
        }
      }
      runtime.run();
      REQUIRE(done == tasks);
      REQUIRE(census.destroyed() == tasks);
    }
  });
}

TEST_CASE("an exception that nobody awaits reaches the handler once, whenever the handle is dropped") {
  Unhandled unhandled;
  const Gate gate;
  std::optional<Runtime> runtime(std::in_place,
                                 RuntimeOptions{.workers = 1, .on_unhandled_exception = unhandled.handler()});
  JoinHandle<int> handle = runtime->spawn(fail_after(gate, "lost"), {.name = std::string("a name that is copied")});
  SUBCASE("before the task fails") {
    handle = {};
    gate.open();
    runtime->run();
  }
  SUBCASE("afterwards") {
    gate.open();
    runtime->run();
    SUBCASE("while the runtime lives") {}
    SUBCASE("when the runtime is gone") { runtime.reset(); }
    CHECK(unhandled.messages().empty());
    handle = {};
  }
  CHECK(unhandled.messages() == Strings{"a name that is copied: lost"});
}

TEST_CASE("the default handler prints where the task was spawned, and takes over from a handler that throws") {
  static constexpr unsigned line_of_spawn = __LINE__ + 4;
  const ChildResult child = run_in_child([] {
    const auto fail_under = [](const ExceptionHandler& handler, const char* what) {
      Runtime runtime({.workers = 1, .on_unhandled_exception = handler});
      runtime.spawn(fail_after(open_gate(), what), {.name = "job"});
      runtime.run();
    };
    fail_under({}, "first");
    fail_under([](const UnhandledException&) { throw std::runtime_error("third"); }, "second");
  });
  CAPTURE(child.output);
  CHECK(child.succeeded());
  CHECK(child.printed("unhandled exception in task job, spawned at"));
  for (const char* what : {"first", "second", "third"}) {
    CHECK(child.printed("join_handle_test.cpp:" + std::to_string(line_of_spawn) + ": " + what));
  }
}

}  // namespace
}  // namespace rouse::test
