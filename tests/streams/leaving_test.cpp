// Leaving a stream early, or by an exception, drains what is in flight.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "streams/fixtures.hpp"

namespace rouse::test {
namespace {

Task<> ignore_all_items(AnyInts& stream) {
  for (;;) {
    const std::optional<int> item = co_await stream.next();
    if (!item) co_return;
  }
}

/// A concurrent map of three items, each of which lingers.
struct ThreeLingering {
  AnyInts stream() { return AnyInts::of(Naturals(asked, 3) | streams::map_concurrent(3, linger_on(futures))); }
  bool are_draining(std::initializer_list<int> indices) const {
    return std::ranges::all_of(indices, [&](int index) { return futures[index].is_draining(); });
  }
  void let_go() const {
    for (const Lingering& future : futures) future.let_go();
  }

  std::vector<Lingering> futures = std::vector<Lingering>(3);
  int asked = 0;
};

TEST_CASE_FIXTURE(ThreeLingering, "take drains the futures in flight before it gives the end") {
  auto first = stream() | streams::take(1);
  start_and_cancel_next(first);
  futures[0].finish(7);
  CHECK(next_now(first) == 7);
  Poller poller;
  auto next = first.next();
  REQUIRE(poller.poll(next).is_pending());
  CHECK(are_draining({1, 2}));
  futures[1].finish(8);
  REQUIRE(poller.poll(next).is_pending());
  const int wakes = poller.wakes();
  futures[2].let_go();
  CHECK(poller.wakes() == wakes + 1);
  CHECK(!poller.poll(next).take());
}

TEST_CASE_FIXTURE(ThreeLingering, "close runs to its end when it is cancelled, and throws what a drain threw") {
  AnyInts results = stream();
  start_and_cancel_next(results);
  Poller poller;
  auto closing = results.close();
  REQUIRE(poller.drain(closing).is_pending());
  CHECK(are_draining({0, 1, 2}));
  futures[1].fail("in the drain");
  let_go();
  CHECK_THROWS_WITH(poller.cancel(closing), "in the drain");
  CHECK(!next_now(results));
}

TEST_CASE_FIXTURE(ThreeLingering, "an exception is thrown once the rest is drained, and outlasts a cancelled next()") {
  AnyInts chain;
  SUBCASE("from a future in flight") {
    chain = stream();
    start_and_cancel_next(chain);
    futures[0].fail("thrown");
  }
  SUBCASE("from the function of a later adapter") {
    chain = AnyInts::of(stream() | streams::map(IntFunction([](int) -> int { throw std::runtime_error("thrown"); })));
    start_and_cancel_next(chain);
    futures[0].finish(1);
  }
  SUBCASE("from another source of a merge") {
    const auto fail_later = [](Lingering trigger) -> Generator<int> { co_yield co_await trigger.future(); };
    const Lingering trigger;
    chain = AnyInts::of(streams::merge(stream(), AnyInts::of(fail_later(trigger))));
    start_and_cancel_next(chain);
    trigger.fail("thrown");
  }
  SUBCASE("from the source") {
    auto source = []() -> Generator<int> {
      for (int item = 0; item < 3; ++item) co_yield item;
      throw std::runtime_error("thrown");
    }();
    chain = AnyInts::of(std::move(source) | streams::map_unordered(4, linger_on(futures)));
  }
  SUBCASE("from the function that makes the futures") {
    const AsyncIntFunction start = [&](int item) {
      if (item == 3) throw std::runtime_error("thrown");
      return await_lingering(futures[item]);
    };
    chain = AnyInts::of(Naturals(asked) | streams::map_unordered(4, start));
  }
  Poller poller;
  auto next = chain.next();
  REQUIRE(poller.poll(next).is_pending());
  REQUIRE(poller.drain(next).is_pending());
  CHECK(are_draining({1, 2}));
  let_go();
  CHECK(poller.cancel(next));
  CHECK_THROWS_WITH(next_now(chain), "thrown");
  CHECK(!next_now(chain));
}

TEST_CASE_FIXTURE(ThreeLingering, "a consumer that is cancelled in next() drains the futures without blocking") {
  AnyInts chain = AnyInts::of(stream() | streams::take(9));
  Poller poller;
  Task<> consumer = ignore_all_items(chain);
  SUBCASE("while it waits") { REQUIRE(poller.poll(consumer).is_pending()); }
  SUBCASE("before next() has been polled") {
    start_and_cancel_next(chain);
    const Lingering before;
    consumer = [](Lingering first, AnyInts& items) -> Task<> {
      co_await first.future();
      co_await items.next();
    }(before, chain);
    REQUIRE(poller.poll(consumer).is_pending());
    before.finish(0);
  }
  REQUIRE(poller.drain(consumer).is_pending());
  CHECK(are_draining({0, 1, 2}));
  futures[0].finish(1);
  let_go();
  CHECK(poller.cancel(consumer));
  CHECK_THROWS_AS(next_now(chain), Cancelled);
  CHECK(!next_now(chain));
}

TEST_CASE_FIXTURE(ThreeLingering, "a stream goes on if all its futures finish while a cancelled consumer drains them") {
  AnyInts results = AnyInts::of(Naturals(asked, 3) | streams::map_concurrent(2, linger_on(futures)));
  Poller poller;
  Task<> consumer = ignore_all_items(results);
  REQUIRE(poller.poll(consumer).is_pending());
  REQUIRE(poller.drain(consumer).is_pending());
  for (const int index : {2, 1, 0}) futures[index].finish(10 + index);
  CHECK(poller.cancel(consumer));
  CHECK(items_now(results) == Ints{10, 11, 12});
}

/// A stream of 0, 1, 2 and so on, whose `next()` takes the item at once, and so gives it in a drain too.
struct EagerNaturals {
  struct Next {
    Poll<std::optional<int>> poll(Context&) const { return number; }
    Drain<std::optional<int>> poll_cancel(Context&) const { return std::optional(number); }
    std::optional<int> number;
  };
  Next next() { return {count++}; }
  static auto close() { return yield_now(); }
  int count = 0;
};

TEST_CASE_FIXTURE(ThreeLingering, "a consumer that is cancelled while a merge holds an item does not cost that item") {
  const Lingering slow;
  auto results = Naturals(asked, 2) | streams::map_concurrent(2, linger_on(futures));
  AnyInts chain;
  bool has_future_in_flight = false;
  SUBCASE("from a source that gives items in its drains") {
    chain = AnyInts::of(streams::merge(LingeringSource{&slow}, AnyInts::of(EagerNaturals())));
  }
  SUBCASE("from an adapter, whose other future is drained all the same") {
    start_and_cancel_next(results);
    futures[0].finish(0);
    chain = AnyInts::of(streams::merge(LingeringSource{&slow}, results));
    has_future_in_flight = true;
  }
  Poller poller;
  Task<> consumer = ignore_all_items(chain);
  REQUIRE(poller.poll(consumer).is_pending());
  REQUIRE(poller.drain(consumer).is_pending());
  CHECK(futures[1].is_draining() == has_future_in_flight);
  futures[1].finish(1);
  slow.let_go();
  CHECK(poller.cancel(consumer));
  CHECK(next_now(chain) == 0);
}

TEST_CASE_FIXTURE(ThreeLingering, "for_each closes a stream that it owns when it is left inside its function") {
  const Gate gate;
  const std::function<Task<>(int)> body = [&](int) -> Task<> {
    co_await gate.wait();
    throw std::runtime_error("body");
  };
  auto loop = streams::for_each(stream(), body);
  Poller poller;
  REQUIRE(poller.poll(loop).is_pending());
  futures[0].finish(1);
  REQUIRE(poller.poll(loop).is_pending());
  SUBCASE("by a cancellation") {
    REQUIRE(poller.drain(loop).is_pending());
    CHECK(are_draining({1, 2}));
    let_go();
    CHECK(poller.cancel(loop));
  }
  SUBCASE("by an exception") {
    gate.open();
    REQUIRE(poller.poll(loop).is_pending());
    CHECK(are_draining({1, 2}));
    let_go();
    CHECK_THROWS_WITH(poller.poll(loop).take(), "body");
  }
}

/// Item 0 gives its result at once. The drain of any other item waits for the drains of the rest, and then throws.
AsyncIntFunction meet_in_the_drain(Barrier& barrier) {
  return [&barrier](int item) -> Task<int> {
    const auto meet = [&]() -> Task<> {
      co_await barrier.wait();
      throw std::runtime_error("drained");
    };
    if (item > 0) co_await finally(Gate(), meet());
    co_return item;
  };
}

TEST_CASE("futures in all parts of a chain are drained together, and each exception is thrown or reported") {
  for (const bool closes : {true, false}) {
    CAPTURE(closes);
    Unhandled unhandled;
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    Barrier barrier(4);
    const auto branch = [&](Ints items) {
      return AnyInts::of(streams::from(std::move(items)) | streams::map_unordered(3, meet_in_the_drain(barrier)));
    };
    const auto consume = [&]() -> Task<> {
      const AsyncIntFunction later = [&, meet = meet_in_the_drain(barrier), count = 0](int) mutable {
        return meet(count++ == 0 ? 1 : 0);
      };
      auto chain = AnyInts::of(streams::merge(branch({1, 2, 0}), branch({1, 0}))) | streams::map_unordered(2, later);
      co_await chain.next();
      if (closes) co_await chain.close();
    };
    if (closes) {
      CHECK_THROWS_WITH(runtime.block_on(consume), "drained");
    } else {
      runtime.block_on(consume);
    }
    CHECK(unhandled.messages() == Strings(closes ? 3 : 4, "drained"));
    CHECK(runtime.metrics().undrained_futures == (closes ? 0 : 1));
  }
}

TEST_CASE("closing drops a result that a draining future waits for") {
  Mutex<int> mutex(0);
  const Gate gate;
  int asked = 0;
  auto guards = Naturals(asked, 2) | streams::map_concurrent(2, [&](int item) -> Task<Mutex<int>::Guard> {
                  if (item == 0) co_await shield(gate.wait());
                  co_return co_await shield(mutex.lock());
                });
  start_and_cancel_next(guards);
  gate.open();
  start_and_cancel_next(guards);
  auto closing = guards.close();
  CHECK(Poller().poll(closing).is_ready());
}

TEST_CASE("a destructor reports an exception that nobody took, and does not block if the drains are quick") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  runtime.block_on([]() -> Task<> {
    const std::vector<Gate> gates(2);
    int asked = 0;
    auto waiting = Naturals(asked) | streams::map_unordered(2, wait_at(gates));
    start_and_cancel_next(waiting);
    auto failing = []() -> Generator<int> {
      co_yield 1;
      throw std::runtime_error("after the batch");
    }() | streams::batch(2);
    co_await failing.next();
  });
  CHECK(unhandled.messages() == Strings{"after the batch"});
  CHECK(runtime.metrics().undrained_futures == 0);
}

TEST_CASE("a future in flight sees the timeouts around its current reader, and none in a destructor's drain") {
  using Deadlines = std::vector<std::optional<Clock::time_point>>;
  Deadlines seen;
  struct Recording {
    Poll<int> poll(Context&) const {
      seen->push_back(current_deadline());
      return pending;
    }
    Drain<int> poll_cancel(Context&) const {
      seen->push_back(current_deadline());
      return std::nullopt;
    }
    Deadlines* seen;
  };
  const auto read_and_leave = [&]() -> Task<> {
    int asked = 0;
    auto chain = Naturals(asked) | streams::map_unordered(1, [&](int) { return Recording{&seen}; });
    start_and_cancel_next(chain);
    co_return;
  };
  const Clock::time_point deadline = Clock::now() + 1h;
  CHECK(LocalRuntime().block_on(timeout_at(deadline, read_and_leave())).has_value());
  CHECK(seen == Deadlines{deadline, std::nullopt});
}

TEST_CASE_FIXTURE(ThreeLingering, "a DestructorDrain does nothing unless it was armed in this process") {
  Lingering::Future future = futures[0].future();
  DestructorDrain drain;
  drain.run(future, "test");
  CHECK(!futures[0].is_draining());
  drain.arm();
  const pid_t child = fork();
  if (child == 0) {
    drain.run(future, "test");
    _exit(futures[0].is_draining() ? 1 : 0);
  }
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  let_go();
  drain.run(future, "test");
  CHECK(futures[0].is_draining());
}

}  // namespace
}  // namespace rouse::test
