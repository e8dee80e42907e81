#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <thread>
#include <tuple>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

int wait_at_depth(int depth) {
  if (depth > 0) return wait_at_depth(depth - 1) + 1;
  wait(sleep(1ms));
  return 0;
}

Task<int> coroutine_around_fibers(int levels) {
  co_await yield_now();
  if (levels == 0) co_return 0;
  co_return co_await fiber([levels] { return wait(coroutine_around_fibers(levels - 1)) + 1; });
}

/// Polls `future` once, on a new thread.
template <class F>
auto poll_elsewhere(Poller& poller, F& future) {
  std::optional<Poll<OutputOf<F>>> answer;
  std::thread([&] { answer.emplace(poller.poll(future)); }).join();
  return std::move(*answer);
}

}  // namespace

TEST_CASE("a fiber can be spawned, awaited, raced and nested, and waits at any depth") {
  const auto everything = [] {
    auto spawned = spawn(fiber([] { return wait_at_depth(500); }));
    CHECK(wait(coroutine_around_fibers(20)) == 20);
    CHECK(wait(fiber([] { return wait(fiber([] { return wait_at_depth(3); })); })) == 3);
    CHECK(wait(race(fiber([] { return wait(sleep(1h)), 1; }), fiber([] { return wait_at_depth(2); }))) == 2);
    const auto [a, b] = wait(parallel(fiber([] { return wait_at_depth(4); }), fiber([] { return wait_at_depth(5); })));
    CHECK(wait([] { return coroutine_around_fibers(1); }) == 1);
    return std::make_unique<int>(wait(spawned) + a + b);
  };
  on_each_runtime([&](Runtime& runtime) { CHECK(*runtime.block_on(fiber(everything)) == 509); });
  CHECK(block_on(coroutine_around_fibers(3)) == 3);
}

TEST_CASE("a fiber starts at its first poll, and goes on only once its future is ready") {
  Gate gate;
  Census census;
  int steps = 0;
  unsigned wait_line = 0;
  auto unmoved = fiber([&, token = census.token()] {
    ++steps;
    wait_line = __LINE__ + 1;
    wait(gate);
    ++steps;
  });
  auto moved = std::move(unmoved);
  CHECK(steps == 0);
  Poller poller;
  CHECK(poller.poll(moved).is_pending());
  CHECK(poller.poll(moved).is_pending());
  CHECK(steps == 1);
  const Description description(moved);
  CHECK(description.entries.front() == "a fiber");
  CHECK(description.entries.back() == "a gate");
  CHECK(description.lines.at(1) == wait_line);
  gate.open();
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(moved).is_ready());
  CHECK(steps == 2);
  CHECK(census.alive() == 0);
  CHECK_MISUSE(static_cast<void>(poller.poll(moved)), "polled again");
}

TEST_CASE("exceptions pass through wait and out of a fiber, Cancelled among them") {
  const auto thrower = [] {
    wait(yield_now());
    throw std::runtime_error("inner");
  };
  CHECK_THROWS_WITH(block_on(fiber([&] { wait(fiber(thrower)); })), "inner");
  CHECK_THROWS_AS(block_on(fiber([] { throw Cancelled(); })), Cancelled);

  Unhandled unhandled;
  {
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    runtime.spawn(fiber(thrower));
    runtime.run();
  }
  CHECK(unhandled.messages() == Strings{"inner"});
}

TEST_CASE("after a change of threads a fiber has its task-local, and the new thread's state") {
  static const TaskLocal<int> local;
  std::vector<const void*> records;
  auto traveller = local.with(7, fiber([&] {
                                for (int hop = 0; hop < 2; ++hop) {
                                  CHECK(*local.get() == 7);
                                  CHECK(in_fiber());
                                  CHECK_THROWS_WITH(AsyncFd(-1), doctest::Contains("Bad file descriptor"));
                                  records.push_back(&detail::thread_context());
                                  wait(yield_now());
                                }
                              }));
  Poller poller;
  CHECK(poller.poll(traveller).is_pending());
  CHECK(local.get() == nullptr);
  CHECK(!in_fiber());
  CHECK(poll_elsewhere(poller, traveller).is_pending());
  CHECK(poller.poll(traveller).is_ready());
  CHECK(records.at(0) == &detail::thread_context());
  CHECK(records.at(1) != &detail::thread_context());
}

TEST_CASE("after a change of threads a fiber allocates from the new thread's bins") {
  std::array<const detail::Bins*, 2> read_inline{};
  std::array<const detail::Bins*, 2> looked_up{};
  auto traveller = fiber([&] {
    for (std::size_t hop = 0; hop < read_inline.size(); ++hop) {
      const Task<int> frame = coroutine_around_fibers(0);  // A thread gets bins of its own with its first block.
      read_inline[hop] = &detail::this_threads_bins();
      looked_up[hop] = &detail::look_up_bins();
      if (hop == 0) wait(yield_now());
    }
  });
  Poller poller;
  CHECK(poller.poll(traveller).is_pending());
  CHECK(poll_elsewhere(poller, traveller).is_ready());
  CHECK(read_inline == looked_up);
}

TEST_CASE("fibers that take turns keep the values that the compiler holds in registers") {
  const auto mix = [](int seed, auto pause) {
    std::int64_t whole = seed;
    double real = seed;
    long double extended = seed;
    for (int round = 0; round < 3; ++round) {
      whole = whole * 3 + round;
      real = real * 2 + static_cast<double>(whole);
      extended = extended * 2 + real;
      pause();
    }
    return std::tuple(whole, real, extended);
  };
  const auto mixer = [&](int seed) { return fiber([=] { return mix(seed, [] { wait(yield_now()); }); }); };
  const auto [first, second] = block_on(join(mixer(1), mixer(2)));
  CHECK((first == mix(1, [] {})));
  CHECK((second == mix(2, [] {})));
}

TEST_CASE("fibers that wait inside a catch block each rethrow their own exception") {
  const auto rethrower = [](const char* what) {
    return fiber([what] {
      CHECK(std::current_exception() == nullptr);
      try {
        throw std::runtime_error(what);
      } catch (...) {
        wait(yield_now());
        wait(yield_now());
        throw;
      }
    });
  };
  auto first = rethrower("first");
  auto second = rethrower("second");
  Poller poller;
  try {
    throw std::logic_error("the poller's own");
  } catch (...) {
    CHECK(poller.poll(first).is_pending());
    CHECK(poller.poll(second).is_pending());
    CHECK(message_of(std::current_exception()) == "the poller's own");
  }
  CHECK(poll_elsewhere(poller, first).is_pending());
  CHECK(poller.poll(second).is_pending());
  CHECK_THROWS_WITH(static_cast<void>(poller.poll(first)), "first");
  CHECK_THROWS_WITH(static_cast<void>(poller.poll(second)), "second");
}

TEST_CASE("waiting where it cannot work names the cause") {
  CHECK_MISUSE(wait(yield_now()), "outside a fiber");
  for (const bool at_first_poll : {true, false}) {
    const auto coroutine = [&]() -> Task<> {
      if (!at_first_poll) co_await yield_now();
      CHECK(!in_fiber());
      wait(yield_now());
    };
    CHECK_MISUSE(block_on(fiber([&] { wait(coroutine()); })), "in a coroutine");
  }
  CHECK_MISUSE(block_on(fiber([] { block_on(yield_now()); })), "use rouse::wait()");
}

TEST_CASE("a fiber that is always ready lets other tasks run") {
  Runtime runtime({.workers = 1});
  runtime.block_on(fiber([] {
    bool other_ran = false;
    spawn(fiber([&] { other_ran = true; }));
    while (!other_ran) wait(sleep(0s));
    CHECK(other_ran);
  }));
}

}  // namespace rouse::test
