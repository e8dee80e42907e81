// `from_callback`, with a cancel and without, and `until_stopped`.
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <system_error>
#include <thread>
#include <utility>

#include "flow/steps.hpp"

namespace rouse::test::callback {
namespace {

using Callback = Completion<std::unique_ptr<int>>;

/// An API that keeps its callback for the test to call.
auto call_into(std::optional<Callback>& kept) {
  return from_callback<std::unique_ptr<int>>([&kept](Callback done) { kept = std::move(done); });
}

TEST_CASE("a callback may come before its API returns, or from another thread") {
  CHECK(block_on(from_callback([](const Completion<>& done) { done(); })).has_value());
  on_each_runtime([](Runtime& runtime) {
    for (int round = 0; round < 20; ++round) {
      std::jthread caller;
      auto call = from_callback<int>([&](Completion<int> done) { caller = std::jthread(std::move(done), round); });
      CHECK(runtime.block_on(call).value() == round);
    }
  });
}

TEST_CASE("only a callback's first call counts, and one that never comes is an error") {
  Poller task;
  std::optional<Callback> done;
  auto call = call_into(done);
  CHECK(!done);
  CHECK(task.poll(call).is_pending());
  SUBCASE("a value") {
    CHECK((*done)(std::make_unique<int>(7)));
    CHECK(!(*done)(nullptr));
    CHECK(*task.poll(call).take().value() == 7);
    CHECK_MISUSE(static_cast<void>(task.poll(call)), "polled again");
  }
  SUBCASE("an error") {
    done->fail(Errc::full);
    CHECK(task.poll(call).take().error() == Errc::full);
  }
  SUBCASE("an exception") {
    done->fail(std::make_exception_ptr(std::runtime_error("broken")));
    CHECK_THROWS_WITH(static_cast<void>(task.poll(call)), "broken");
  }
  SUBCASE("an empty exception") {
    done->fail(std::exception_ptr());
    CHECK_MISUSE(static_cast<void>(task.poll(call)), "empty exception_ptr");
  }
  SUBCASE("never") {
    done.reset();
    CHECK(task.poll(call).take().error() == Errc::closed);
  }
  SUBCASE("just before a cancellation") {
    (*done)(std::make_unique<int>(7));
    CHECK(*task.drain(call).take().value().value() == 7);
  }
  CHECK(task.wakes() == 1);
}

TEST_CASE("a callback that comes after its future is gone wakes nobody") {
  for (const bool started : {false, true}) {
    Poller task;
    std::optional<Callback> done;
    {
      auto call = call_into(done);
      if (started) CHECK(task.poll(call).is_pending());
      CHECK(task.cancel(call));
    }
    CHECK(done.has_value() == started);
    if (done) (*done)(std::make_unique<int>(7));
    CHECK(task.wakes() == 0);
    CHECK(task.clones() == 0);
  }
}

TEST_CASE("an exception that an outside thread gives to a late callback reaches the runtime's handler") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  std::optional<Callback> done;
  CHECK(!runtime.block_on(timeout(0s, call_into(done))));
  done->fail(std::make_exception_ptr(std::runtime_error("late")));
  done.reset();
  CHECK(unhandled.messages() == Strings{"late"});
}

const std::error_code aborted = std::make_error_code(std::errc::operation_canceled);

/// An operation of another library, which the test completes.
struct Operation {
  auto future() {
    const auto start = [this](const Completion<int>& completion) {
      done = completion;
      on_start();
    };
    const auto cancel = [this] {
      ++cancels;
      on_cancel();
    };
    return from_callback<int>(start, cancel);
  }

  std::optional<Completion<int>> done;
  int cancels = 0;
  std::function<void()> on_start = [] {};
  std::function<void()> on_cancel = [] {};
};

TEST_CASE("cancel is not called for an operation that has not started or has called back") {
  Operation operation;
  Poller task;
  {
    auto future = operation.future();
    SUBCASE("unpolled") {
      CHECK(task.cancel(future));
      CHECK_FALSE(operation.done);
    }
    SUBCASE("start throws") {
      operation.on_start = [] { throw std::runtime_error("start"); };
      CHECK_THROWS_WITH(static_cast<void>(task.poll(future)), "start");
    }
    SUBCASE("finished") {
      CHECK(task.poll(future).is_pending());
      (*operation.done)(1);
      CHECK(task.poll(future).take().value() == 1);
    }
    SUBCASE("woken with an error") {
      CHECK(task.poll(future).is_pending());
      operation.done->fail(Errc::full);
      CHECK(task.drain(future).take() == Result<int>(Errc::full));
    }
  }
  CHECK(operation.cancels == 0);
}

TEST_CASE("a drain calls cancel once, and waits for the callback") {
  Operation operation;
  Poller task;
  auto future = operation.future();
  CHECK(task.poll(future).is_pending());
  CHECK(task.drain(future).is_pending());
  CHECK(task.drain(future).is_pending());
  SUBCASE("a value is handed on") {
    (*operation.done)(1);
    CHECK(task.drain(future).take() == Result<int>(1));
  }
  SUBCASE("an exception is handed on") {
    operation.done->fail(std::make_exception_ptr(std::runtime_error("failed")));
    CHECK_THROWS_WITH(static_cast<void>(task.drain(future)), "failed");
  }
  SUBCASE("an error confirms the cancellation") {
    operation.done->fail(aborted);
    CHECK(task.cancel(future));
  }
  SUBCASE("so does destroying the callback") {
    operation.done.reset();
    CHECK(task.cancel(future));
  }
  CHECK(task.wakes() == 1);
  CHECK(operation.cancels == 1);
}

TEST_CASE("cancel may call back inline") {
  Operation operation;
  operation.on_cancel = [&] { operation.done->fail(aborted); };
  Poller task;
  auto future = operation.future();
  CHECK(task.poll(future).is_pending());
  CHECK(task.cancel(future));
}

Task<> confirm_later(Operation& operation, bool& has_confirmed) {
  co_await sleep(1s);
  has_confirmed = true;
  operation.done->fail(aborted);
}

TEST_CASE("a timeout and a destructor wait for the callback, even if cancel throws") {
  const auto test = []() -> Task<> {
    for (const bool is_dropped : {false, true}) {
      Operation operation;
      bool has_confirmed = false;
      operation.on_cancel = [&] {
        spawn(confirm_later(operation, has_confirmed));
        throw std::runtime_error("cancel");
      };
      if (is_dropped) {
        auto future = operation.future();
        CHECK(Poller().poll(future).is_pending());
      } else {
        const auto result = co_await timeout(1h, operation.future());
        CHECK(result.error() == Errc::elapsed);
      }
      CHECK(has_confirmed);
      CHECK(operation.cancels == 1);
    }
  };
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    CAPTURE(seed);
    Unhandled unhandled;
    simulate(seed, test, {.spurious_polls = seed % 2 == 0, .on_unhandled_exception = unhandled.handler()});
    CHECK(unhandled.messages() == Strings{"cancel", "cancel"});
  }
}

TEST_CASE("an operation on another thread may borrow from a task that a shutdown cancels") {
  for (int round = 0; round < 50; ++round) {
    std::jthread other;
    std::atomic<bool> has_started = false;
    JoinHandle<int> handle;
    {
      Runtime runtime({.workers = 1});
      handle = runtime.spawn([&]() -> Task<int> {
        int borrowed = 0;
        const auto work = [&](const std::stop_token& stop, const Completion<int>& done) {
          while (!stop.stop_requested()) std::this_thread::yield();
          borrowed = 2;
          done(1);
        };
        const auto start = [&](const Completion<int>& done) {
          other = std::jthread(work, done);
          has_started = true;
        };
        const Result<int> result = co_await from_callback<int>(start, [&] { other.request_stop(); });
        co_return *result + borrowed;
      });
      eventually([&] { return has_started.load(); });
    }
    CHECK(handle.take() == 3);
  }
}

TEST_CASE("until_stopped ends at a stop request, and can be cancelled at any stage") {
  Poller task;
  std::stop_source source;
  auto waiting = until_stopped(source.get_token());
  auto woken = until_stopped(source.get_token());
  auto unstoppable = until_stopped({});
  for (UntilStopped* future : {&waiting, &woken, &unstoppable}) CHECK(task.poll(*future).is_pending());
  for (const bool started : {false, true}) {
    auto cancelled = until_stopped(source.get_token());
    if (started) CHECK(task.poll(cancelled).is_pending());
    CHECK(task.cancel(cancelled));
  }
  std::jthread([&] { source.request_stop(); }).join();
  CHECK(task.wakes() == 2);
  CHECK(task.cancel(woken));
  CHECK(task.poll(waiting).is_ready());
  CHECK(task.poll(unstoppable).is_pending());
  auto late = until_stopped(source.get_token());
  CHECK(task.poll(late).is_ready());
}

}  // namespace
}  // namespace rouse::test::callback
