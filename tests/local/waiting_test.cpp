// Tasks of a LocalRuntime that wait in place. `flow/undrained_test.cpp` runs its cases on a LocalRuntime too.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/host.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test::waiting {
namespace {

template <Work W>
void wait_in_place(W&& work) {
  block_in_place([&] { block_on(work); });
}

Task<> wait_in_place_for(Gate gate) { co_return wait_in_place(gate); }

/// Runs the rest of the test case once for each kind of stack.
LocalRuntimeOptions on_each_stack() {
  LocalRuntimeOptions options;
  SUBCASE("on the runtime's stack") {}
  SUBCASE("on the thread's stack") { options.use_thread_stack = true; }
  return options;
}

TEST_CASE("run_ready, block_on and shutdown return while a drain in a destructor waits for the host") {
  LocalRuntime local;
  const Lingering lingering;
  auto dropping = local.spawn([&]() -> Task<> {
    auto lent = shield(lingering.future());
    static_cast<void>(co_await select(borrow(lent), yield_now()));
  });
  host_until(local, [&] { return local.metrics().undrained_futures == 1; });
  CHECK(!local.run_ready(1h));
  local.block_on(sleep(1ms));
  CHECK(!local.shutdown(1ms));
  CHECK(!local.run_ready(1h));
  CHECK(!is_readable(local.fd()));
  CHECK(!dropping.is_finished());
  lingering.finish(1);
  host_until_end(local, std::move(dropping));
}

TEST_CASE("with use_thread_stack, tasks run on the stack that the thread began with") {
  const LocalRuntimeOptions options = on_each_stack();
  pthread_attr_t attributes;
  void* bottom = nullptr;
  std::size_t size = 0;
  REQUIRE(pthread_getattr_np(pthread_self(), &attributes) == 0);
  pthread_attr_getstack(&attributes, &bottom, &size);
  pthread_attr_destroy(&attributes);
  const auto frame = LocalRuntime(options).block_on(poll_fn(
      [](Context&) -> Poll<std::uintptr_t> { return reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)); }));
  CHECK((frame - reinterpret_cast<std::uintptr_t>(bottom) < size) == options.use_thread_stack);
}

TEST_CASE("waits in place end in any order, from coroutines and fibers") {
  const LocalRuntimeOptions options = on_each_stack();
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  do {
    LocalRuntime local(options);
    const std::array<Gate, 4> gates;
    std::vector<JoinHandle<>> waits;
    for (const Gate& gate : gates) {
      waits.push_back(waits.size() % 2 == order[0] % 2 ? local.spawn(wait_in_place_for(gate))
                                                       : local.spawn(fiber([gate] { wait_in_place(gate.wait()); })));
    }
    local.block_on([&]() -> Task<> {
      while (local.metrics().blocked_in_place < gates.size()) co_await yield_now();
      for (const std::size_t next : order) {
        CHECK(!waits[next].is_finished());
        gates[next].open();
        co_await waits[next];
      }
    });
    CHECK(local.metrics().tasks_alive == 0);
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("a wait on a spare stack outlasts run_ready, and its wake reaches the host") {
  LocalRuntime local({.use_thread_stack = true});
  const Gate first;
  const Gate second;
  local.spawn(wait_in_place_for(first));
  auto waiting = local.spawn(wait_in_place_for(second), {.name = "on a spare stack"});
  local.spawn([&]() -> Task<> { co_return first.open(); });
  CHECK(!local.run_ready(1h));
  CHECK(!is_readable(local.fd()));
  CHECK(local.metrics().blocked_in_place == 1);
  CHECK(to_string(local.dump()).find("on a spare stack") != std::string::npos);

  SUBCASE("the host goes on") {
    std::jthread([&] { second.open(); }).join();
    CHECK(is_readable(local.fd()));
    local.run_ready(0ms);
    CHECK(waiting.is_finished());
  }
  SUBCASE("the destructor waits for it") {
    local.spawn(finally(sleep(1h), [&]() -> Task<> { co_return second.open(); }));
  }
}

TEST_CASE("a wait in place is woken by timers, sockets and other threads, and one that yields starves no task") {
  LocalRuntime local(on_each_stack());
  const auto wait_for_each_source = []() -> Task<> {
    Connection ends = co_await connect_pair();
    bool is_done = false;
    spawn([&]() -> Task<> {
      co_await sleep(1ms);
      is_done = true;
      co_await sleep(1ms);
      ends.client.close();
    });
    wait_in_place([&]() -> Task<> {
      while (!is_done) co_await yield_now();
      const std::string text = co_await read_to_end(ends.server);
      CHECK(text == "");
      co_await sleep(1ms);
      for (int call = 0; call < 100; ++call) co_await spawn_blocking([] {});
    });
  };
  auto first = local.spawn(wait_for_each_source);
  auto second = local.spawn(wait_for_each_source);
  host_until_end(local, std::move(first));
  host_until_end(local, std::move(second));
}

TEST_CASE("a wait that is woken while a wait inside it is parked goes on after that one") {
  LocalRuntime local(on_each_stack());
  const Gate inner;
  int steps = 0;
  Waker outer;
  local.spawn([&]() -> Task<> {
    while (inner.polls() == 0) co_await yield_now();
    outer.wake_by_ref();
    co_await sleep(1ms);
    CHECK(steps == 1);
    inner.open();
  });
  local.block_on([&]() -> Task<> {
    co_return wait_in_place(poll_fn([&](Context& cx) -> Poll<> {
      if (++steps == 2) return ready;
      outer = cx.waker();
      wait_in_place(inner.wait());
      return pending;
    }));
  });
  CHECK(steps == 2);
}

TEST_CASE("run_ready keeps its limit when many waits in place are due") {
  LocalRuntime local;
  Event event;
  int resumed = 0;
  for (int made = 0; made < 10; ++made) {
    local.spawn([&]() -> Task<> {
      wait_in_place(event.wait());
      co_return static_cast<void>(++resumed);
    });
  }
  CHECK(!local.run_ready(1h));
  event.set();
  CHECK(local.run_ready(0ms));
  CHECK(resumed == 1);
  host_until(local, [&] { return resumed == 10; });
}

TEST_CASE("the waker of a wait in place may outlive the runtime") {
  Waker kept;
  LocalRuntime().block_on([&]() -> Task<> {
    co_return wait_in_place(poll_fn([&](Context& cx) -> Poll<> { return kept = cx.waker(), ready; }));
  });
  CHECK(kept);
  kept.wake();
}

}  // namespace
}  // namespace rouse::test::waiting
