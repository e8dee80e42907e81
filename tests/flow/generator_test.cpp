// Generators, and what happens when their readers are cancelled.
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "flow/steps.hpp"

namespace rouse::test {
namespace {

/// Yields 1, and then what `second` gives.
Generator<int> one_and(Task<int> second, Census::Token = {}) {
  co_yield 1;
  const int item = co_await second;
  co_yield item;
}

Generator<int> naturals() {
  for (int i = 0;; ++i) co_yield i;
}

Task<int> total(Generator<int> items) {
  int sum = 0;
  while (const std::optional<int> item = co_await items.next()) sum += *item;
  co_return sum;
}

TEST_CASE("a generator gives its items, then its exception once, then nothing") {
  CHECK(block_on(total(one_and(value(2)))) == 3);
  CHECK(block_on(total(Generator<int>())) == 0);
  Generator<int> items = one_and(failing("broken"));
  CHECK(block_on(items.next()) == 1);
  CHECK_THROWS_WITH(block_on(items.next()), "broken");
  CHECK(!block_on(items.next()));
}

constexpr unsigned line_of_the_only_yield = __LINE__ + 1;
Generator<int> yield_without_waiting() { co_yield 1; }

TEST_CASE("a generator that has never waited describes itself by its co_yield") {
  Generator<int> numbers = yield_without_waiting();
  CHECK(block_on(numbers.next()) == 1);
  CHECK(Description(numbers.next()).lines == std::vector{line_of_the_only_yield});
}

TEST_CASE("a next() that loses a select loses no item") {
  const Gate gate;
  Generator<int> items = one_and(as_task(shield(after(gate, 2))));
  CHECK(block_on(select_biased(value(0), items.next())).index() == 0);
  CHECK(block_on(items.next()) == 1);
  CHECK(block_on(select_biased(items.next(), value(0))).index() == 1);
  gate.open();
  CHECK(block_on(select_biased(value(0), items.next())).index() == 0);
  CHECK(block_on(items.next()) == 2);
}

TEST_CASE("a generator can be dropped unstarted, at a yield or while it waits") {
  for (const int polls : {0, 1, 2}) {
    Census census;
    Poller task;
    Generator<int> items = one_and(forever(census.token()), census.token());
    auto next = items.next();
    for (int poll = 0; poll < polls; ++poll) CHECK(task.poll(next).is_ready() == (poll == 0));
    items = {};
    CHECK(census.destroyed() == 2);
  }
  check_cancellation_at_each_stage(
      [](Task<int> a, Task<int> b) { return total(one_and(as_task(race(std::move(a), std::move(b))))); });
}

TEST_CASE("clean-up inside a generator is awaited by close(), and by a reader that is cancelled") {
  Poller task;
  const Gate cleanup;
  Generator<int> items = one_and(as_task(finally(forever(), after(cleanup, 0))));
  SUBCASE("close") {
    CHECK(block_on(items.next()) == 1);
    CHECK(!block_on(timeout(0s, items.next())));
    auto closing = items.close();
    CHECK(task.poll(closing).is_pending());
    cleanup.open();
    CHECK(task.poll(closing).is_ready());
    CHECK(!block_on(items.next()));
  }
  SUBCASE("cancel") {
    Task<int> reader = total(std::move(items));
    CHECK(task.poll(reader).is_pending());
    CHECK(task.drain(reader).is_pending());
    cleanup.open();
    CHECK(task.cancel(reader));
  }
  CHECK(cleanup.polls() == 2);
}

TEST_CASE("a cancelled reader drains what its generator waits on, and ends the generator only if it has to") {
  Poller task;
  const Lingering slow;
  const Gate gate;
  Generator<int> items = one_and(linger(slow));
  SUBCASE("nothing to drain") {
    items = one_and(after(gate, 2));
    CHECK(block_on(items.next()) == 1);
    CHECK(!block_on(timeout(0s, as_task(items.next()))));
    gate.open();
    CHECK(block_on(items.next()) == 2);
  }
  SUBCASE("a drain") {
    CHECK(block_on(items.next()) == 1);
    auto reader = as_task(items.next());
    CHECK(task.poll(reader).is_pending());
    CHECK(task.drain(reader).is_pending());
    SUBCASE("that finishes after all") {
      slow.finish(2);
      CHECK(task.drain(reader).take().value() == 2);
    }
    SUBCASE("that does not") {
      slow.let_go();
      CHECK(task.cancel(reader));
      CHECK_THROWS_AS(block_on(items.next()), Cancelled);
    }
  }
  CHECK(!block_on(items.next()));
}

/// A user's combinator that gives its child a fresh context, and not one from `with_waker`.
template <class F>
class WithFreshContext {
 public:
  explicit WithFreshContext(F future) : future_(std::move(future)) {}

  Poll<OutputOf<F>> poll(Context& cx) {
    Context fresh(cx.waker());
    return future_.poll(fresh);
  }

  Drain<OutputOf<F>> poll_cancel(Context& cx) {
    Context fresh(cx.waker());
    return rouse::poll_cancel(future_, fresh);
  }

 private:
  F future_;
};

TEST_CASE("a combinator that makes a fresh context does not change when a generator is drained") {
  Poller task;
  const Lingering slow;
  Generator<int> items = one_and(linger(slow));
  CHECK(block_on(items.next()) == 1);
  const auto check_that_cancelling_drains = [&](auto reader) {
    CHECK(task.poll(reader).is_pending());
    CHECK(task.drain(reader).is_pending());
    slow.let_go();
    CHECK(task.cancel(reader));
    CHECK_THROWS_AS(block_on(items.next()), Cancelled);
  };
  SUBCASE("a cancelled Task drains the generator") {
    check_that_cancelling_drains(as_task(WithFreshContext(items.next())));
  }
  SUBCASE("a cancelled fiber drains the generator") {
    check_that_cancelling_drains(fiber([&] { wait(WithFreshContext(items.next())); }));
  }
  SUBCASE("a lost select does not drain the generator, even in the clean-up of a cancelled Task") {
    auto reader = as_task(finally(forever(), select_biased(WithFreshContext(items.next()), value(0))));
    CHECK(task.poll(reader).is_pending());
    CHECK(task.cancel(reader));
    slow.finish(2);
    CHECK(block_on(items.next()) == 2);
  }
}

TEST_CASE("a simulation that runs inside a Task's drain does not take itself for a part of that drain") {
  struct SimulatesWhenCancelled {
    static Poll<int> poll(Context&) { return pending; }
    Drain<int> poll_cancel(Context&) const {
      simulate(1, []() -> Task<> {
        Poller task;
        const Lingering slow;
        Generator<int> items = one_and(linger(slow));
        CHECK(co_await items.next() == 1);
        auto next = items.next();
        CHECK(task.poll(next).is_pending());
        CHECK(task.cancel(next));
        slow.finish(2);
        CHECK(co_await items.next() == 2);
      });
      ++*simulations;
      return std::optional<int>();
    }
    int* simulations;
  };
  int simulations = 0;
  Poller task;
  auto outer = as_task(SimulatesWhenCancelled{&simulations});
  CHECK(task.poll(outer).is_pending());
  CHECK(task.cancel(outer));
  CHECK(simulations == 1);
}

template <class Source>
Task<> read_for_ever(Source source) {
  for (;;) co_await source.next();
}

TEST_CASE("a source that is always ready, with an item or with its end, cannot hog its worker") {
  Runtime runtime({.workers = 1});
  for (Task<>& reader :
       std::array{read_for_ever(naturals()), read_for_ever(Generator<int>()), read_for_ever(TaskSet<int>())}) {
    CHECK(runtime.block_on(timeout(1ms, std::move(reader))).error() == Errc::elapsed);
  }
}

}  // namespace
}  // namespace rouse::test
