// Tasks of a LocalRuntime that wait in place. `flow/undrained_test.cpp` runs its cases on a LocalRuntime too.
#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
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

TEST_CASE("waits in place end in any order, from coroutines and fibers") {
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  do {
    LocalRuntime local;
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
  LocalRuntime local;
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
  LocalRuntime local;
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
  LocalRuntime local;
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
