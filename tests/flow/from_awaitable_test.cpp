// `from_awaitable`, which awaits other libraries' awaitables.
#include <array>
#include <coroutine>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "flow/foreign.hpp"
#include "flow/steps.hpp"

namespace rouse::test::foreign {
namespace {

using Handle = std::coroutine_handle<>;

/// An awaiter that cannot be moved, takes a typed handle, and resumes it inside `await_suspend`.
template <class R>
struct Inline {
  explicit Inline(std::unique_ptr<int>& target) : box(target) {}
  Inline(Inline&&) = delete;

  bool await_ready() noexcept { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> handle) {
    static_cast<void>(handle.promise());
    handle.resume();
  }
  R await_resume() { return static_cast<R>(box); }

  std::unique_ptr<int>& box;
};

struct ByMember {
  Scripted operator co_await() & {
    return {.resume = [] { return 1; }};
  }
  Scripted operator co_await() && {
    return {.resume = [] { return 2; }};
  }
};

struct ByFunction {
  std::unique_ptr<int>* box;
};
Inline<std::unique_ptr<int>&&> operator co_await(ByFunction awaitable) {
  return Inline<std::unique_ptr<int>&&>(*awaitable.box);
}

Lazy add_one(Scripted awaiter) {
  const int number = co_await awaiter;
  co_return number + 1;
}

Task<int> adapt(Scripted awaiter) { return as_task(from_awaitable(std::move(awaiter))); }

Task<> await_each_form() {
  ByMember member;
  const int of_lvalue = co_await from_awaitable(member);
  const int of_rvalue = co_await from_awaitable(ByMember());
  CHECK(of_lvalue == 1);
  CHECK(of_rvalue == 2);

  auto box = std::make_unique<int>(3);
  Inline<std::unique_ptr<int>&> named(box);
  const std::unique_ptr<int>& same = co_await from_awaitable(named);
  CHECK(&same == &box);
  co_await from_awaitable(Inline<void>(box));
  const std::unique_ptr<int> moved = co_await from_awaitable(ByFunction{&box});
  CHECK(*moved == 3);
  CHECK(box == nullptr);

  const int of_coroutine = co_await from_awaitable(add_one(Scripted()));
  CHECK(of_coroutine == 8);
}

TEST_CASE("from_awaitable takes each form of awaitable and of result") { block_on(await_each_form()); }

TEST_CASE("from_awaitable calls a callable at the first poll, and keeps it while its coroutine runs") {
  Census census;
  Parking parking;
  Poller task;
  {
    auto future = from_awaitable([&parking, token = census.token()]() -> Lazy {
      const int number = co_await add_one(parking.awaiter());
      co_return token ? number : 0;
    });
    CHECK_FALSE(parking.is_occupied());
    CHECK(task.poll(future).is_pending());
    parking.take().resume();
    CHECK(task.poll(future).take() == 8);
  }
  CHECK(census.destroyed() == 1);
}

TEST_CASE("from_awaitable refuses to use an immovable temporary that is gone") {
  std::unique_ptr<int> box;
  auto future = from_awaitable(Inline<void>(box));
  CHECK_MISUSE(static_cast<void>(Poller().poll(future)), "in the same expression");
}

TEST_CASE("an awaitable that does not stay suspended is ready in one poll, without a wake") {
  const auto resume_here = [](Handle handle) {
    handle.resume();
    return true;
  };
  const auto resume_elsewhere = [](Handle handle) {
    std::thread(handle).join();
    return true;
  };
  std::array ways{Scripted{.ready = [] { return true; }, .suspend = nullptr}, Scripted{},
                  Scripted{.suspend = resume_here}, Scripted{.suspend = resume_elsewhere}};
  for (Scripted& way : ways) {
    Poller task;
    auto future = from_awaitable(std::move(way));
    CHECK(task.poll(future).take() == 7);
    CHECK(task.wakes() == 0);
    CHECK_MISUSE(static_cast<void>(task.poll(future)), "polled again");
  }
}

TEST_CASE("from_awaitable throws what each of the three calls throws") {
  const auto throws = [](const char* what) { return [what](auto...) -> bool { throw std::runtime_error(what); }; };
  Census census;
  CHECK_THROWS_WITH(block_on(adapt({.ready = throws("ready"), .token = census.token()})), "ready");
  CHECK_THROWS_WITH(block_on(adapt({.suspend = throws("suspend"), .token = census.token()})), "suspend");
  CHECK_THROWS_WITH(block_on(adapt({.resume = throws("resume"), .token = census.token()})), "resume");
  // This exception escapes from the coroutine that `await_suspend` has returned.
  CHECK_THROWS_WITH(block_on(from_awaitable(add_one({.resume = throws("body"), .token = census.token()}))), "body");
  CHECK(census.destroyed() == 4);
}

TEST_CASE("await_resume runs on the thread that resumes, and the task goes on on its worker") {
  on_each_runtime([](Runtime& runtime) {
    runtime.block_on([]() -> Task<> {
      for (int round = 0; round < 100; ++round) {
        std::jthread other;
        Scripted awaiter;
        awaiter.suspend = [&](Handle handle) { return (other = std::jthread(handle)).joinable(); };
        awaiter.resume = [] { return on_worker() ? 0 : 1; };
        const int was_elsewhere = co_await adapt(std::move(awaiter));
        CHECK(was_elsewhere == 1);
        CHECK(on_worker());
      }
    });
  });
}

TEST_CASE("a coroutine that is destroyed instead of resumed takes its awaiter along, and is an error") {
  for (const bool is_draining : {false, true}) {
    Census census;
    Parking parking;
    Poller task;
    auto future = from_awaitable(parking.awaiter(census.token()));
    CHECK(task.poll(future).is_pending());
    parking.take().destroy();
    CHECK(census.destroyed() == 1);
    CHECK(task.wakes() == 1);
    if (is_draining) {
      CHECK(task.cancel(future));
    } else {
      CHECK_THROWS_WITH_AS(static_cast<void>(task.poll(future)), doctest::Contains("destroyed its coroutine"),
                           std::system_error);
    }
  }
  const auto destroy_here = [](Handle handle) {
    handle.destroy();
    return true;
  };
  CHECK_THROWS_AS(block_on(adapt({.suspend = destroy_here})), std::system_error);
}

TEST_CASE("the drain of from_awaitable waits for an awaitable that has begun, and gives its result") {
  Parking parking;
  Poller task;
  auto future = from_awaitable(parking.awaiter());
  SUBCASE("unpolled") {
    CHECK(task.cancel(future));
    CHECK_FALSE(parking.is_occupied());
  }
  SUBCASE("woken") {
    CHECK(task.poll(future).is_pending());
    parking.take().resume();
    CHECK(task.drain(future).take() == 7);
  }
  SUBCASE("waiting") {
    CHECK(task.poll(future).is_pending());
    CHECK(Description(future).entries == Strings{"a foreign awaitable"});
    Poller drainer;
    CHECK(drainer.drain(future).is_pending());
    parking.take().resume();
    CHECK(task.wakes() == 0);
    CHECK(drainer.wakes() == 1);
    CHECK(drainer.drain(future).take() == 7);
  }
}

TEST_CASE("a shutdown waits for a foreign awaitable") {
  Parking parking;
  Runtime runtime({.workers = 1});
  JoinHandle<int> handle = runtime.spawn(adapt(parking.awaiter()));
  eventually([&] { return parking.is_occupied(); });
  runtime.shutdown(0s);
  CHECK_FALSE(handle.is_finished());
  parking.take().resume();
  CHECK(block_on(handle) == 7);
}

Task<> resume_later(Parking& parking) {
  while (!parking.is_occupied()) co_await yield_now();
  co_await sleep(1s);
  parking.take().resume();
}

TEST_CASE("from_awaitable works in a simulation: under a timeout, in a fiber, and destroyed without a drain") {
  const auto test = []() -> Task<> {
    Parking parking;
    spawn(resume_later(parking));
    const Result<int> late = co_await timeout(1ms, adapt(parking.awaiter()));
    CHECK(late.value() == 7);

    spawn(resume_later(parking));
    const int on_fiber = co_await fiber([&] { return wait(from_awaitable(parking.awaiter())); });
    CHECK(on_fiber == 7);

    spawn(resume_later(parking));
    Scripted failing = parking.awaiter();
    failing.resume = []() -> int { throw std::runtime_error("after the drop"); };
    auto dropped = from_awaitable(std::move(failing));
    CHECK(Poller().poll(dropped).is_pending());
  };
  for (std::uint64_t seed = 1; seed <= 50; ++seed) {
    CAPTURE(seed);
    Unhandled unhandled;
    simulate(seed, test, {.spurious_polls = seed % 2 == 0, .on_unhandled_exception = unhandled.handler()});
    CHECK(unhandled.messages() == Strings{"after the drop"});
  }
}

TEST_CASE("a loop of awaitables that resume inline neither grows the stack nor starves other tasks") {
  Runtime({.workers = 1}).block_on([]() -> Task<> {
    const JoinHandle<int> other = spawn(value(0));
    std::unique_ptr<int> box;
    for (int round = 0; round < scaled(200'000); ++round) co_await from_awaitable(Inline<void>(box));
    CHECK(other.is_finished());
  });
}

}  // namespace
}  // namespace rouse::test::foreign
