// `from_callback` with a cancel.
#include <atomic>
#include <functional>
#include <optional>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "flow/steps.hpp"

namespace rouse::test::cancellable_callback {
namespace {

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

}  // namespace
}  // namespace rouse::test::cancellable_callback
