// What is special to `Notify::wait_until`. The rules that it shares with every waiting call are in waiting_test.cpp.
#include <atomic>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/executors.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

template <class Predicate>
concept CanWaitUntil = requires(Notify notify, Predicate predicate) { notify.wait_until(std::move(predicate)); };

static_assert(CanWaitUntil<bool (*)()>);
static_assert(!CanWaitUntil<bool> && !CanWaitUntil<void (*)()> && !CanWaitUntil<Task<bool> (*)()>);

/// A queue of items that have no content, with one `notify_one` for each item.
class Items {
 public:
  void push() {
    ++count_;
    pushed_.notify_one();
  }
  bool try_pop() {
    int count = count_;
    while (count > 0 && !count_.compare_exchange_weak(count, count - 1)) {
    }
    return count > 0;
  }
  auto pop() {
    return pushed_.wait_until([this] { return try_pop(); });
  }
  Notify& pushed() { return pushed_; }
  int size() const { return count_; }

 private:
  std::atomic<int> count_ = 0;
  Notify pushed_;
};

TEST_CASE("a predicate that is true at once is called once, and leaves the notification to the waiter") {
  const ManualClock clock;
  Notify notify;
  Poller poller;
  auto waiter = notify.wait();
  CHECK(poller.poll(waiter).is_pending());
  notify.notify_one();
  int calls = 0;
  block_on(notify.wait_until([&, owned = std::make_unique<int>(1)]() mutable { return ++calls == (*owned)++; }));
  CHECK(calls == 1);
  CHECK(poller.poll(waiter).is_ready());
}

TEST_CASE("a change just after any test of the predicate is not missed") {
  for (const auto wake : {&Notify::notify_one, &Notify::notify_all}) {
    for (int change_at = 1; change_at <= 4; ++change_at) {
      CAPTURE(change_at);
      Notify notify;
      Poller poller;
      int calls = 0;
      auto waiter = notify.wait_until([&] {
        if (++calls == change_at) (notify.*wake)();  // this would deadlock under the Notify's lock
        return calls > change_at;
      });
      for (int wakes = 0; poller.poll(waiter).is_pending(); wakes = poller.wakes()) {
        if (calls < change_at) (notify.*wake)();
        REQUIRE(poller.wakes() > wakes);
      }
      CHECK(calls == change_at + 1);
      CHECK(poller.clones() == 0);
    }
  }
}

TEST_CASE("two waiters that have both found nothing miss neither of two notifications") {
  const ManualClock clock;
  Items items;
  const auto pop_with_gap = [&](std::function<void()> after_first_test) {
    return items.pushed().wait_until([&items, gap = std::move(after_first_test)]() mutable {
      const bool has_popped = items.try_pop();
      if (gap) std::exchange(gap, {})();
      return has_popped;
    });
  };
  auto inner = pop_with_gap([&] {
    items.push();
    items.push();
  });
  auto outer = pop_with_gap([&] { CHECK(Poller().poll(inner).is_ready()); });
  CHECK(Poller().poll(outer).is_ready());
  CHECK(items.size() == 0);
}

TEST_CASE("a waiter whose predicate is false waits again, and one whose predicate is true uses its notification") {
  const ManualClock clock;
  Items items;
  Poller first_poller;
  Poller second_poller;
  auto first = items.pop();
  auto second = items.pop();
  CHECK(first_poller.poll(first).is_pending());
  CHECK(second_poller.poll(second).is_pending());
  items.pushed().notify_one();
  CHECK(first_poller.poll(first).is_pending());
  CHECK((first_poller.wakes() == 1 && second_poller.wakes() == 0));
  items.push();
  CHECK(second_poller.poll(second).is_ready());
  CHECK((first_poller.wakes() == 1 && second_poller.wakes() == 1));
  items.push();
  CHECK(first_poller.wakes() == 2);
  CHECK(first_poller.poll(first).is_ready());
}

TEST_CASE("a predicate's exception reaches the caller, and only a notify_one goes to the next waiter") {
  for (const auto wake : {&Notify::notify_one, &Notify::notify_all}) {
    const ManualClock clock;
    Notify notify;
    Poller poller;
    Poller next_poller;
    bool throws = false;
    auto failing = notify.wait_until([&] { return throws ? throw std::runtime_error("planted") : false; });
    CHECK(poller.poll(failing).is_pending());
    (notify.*wake)();
    throws = true;
    CHECK_THROWS_WITH(static_cast<void>(poller.poll(failing)), "planted");
    auto next = notify.wait();
    CHECK(next_poller.poll(next).is_ready() == (wake == &Notify::notify_one));
  }
}

TEST_CASE("a waiter whose predicate throws leaves the queue at once") {
  const ManualClock clock;
  for (const bool is_woken : {false, true}) {
    Notify notify;
    Poller poller;
    Poller next_poller;
    bool throws = false;
    auto failing = notify.wait_until([&] { return throws ? throw std::runtime_error("planted") : false; });
    auto next = notify.wait();
    CHECK(poller.poll(failing).is_pending());
    CHECK(next_poller.poll(next).is_pending());
    if (is_woken) notify.notify_one();
    throws = true;
    CHECK_THROWS_WITH(static_cast<void>(poller.poll(failing)), "planted");
    if (!is_woken) notify.notify_one();
    CHECK(next_poller.wakes() == 1);
    CHECK(next_poller.poll(next).is_ready());
  }
}

TEST_CASE("a wait_until that is notified for ever gives way once the budget is spent") {
  Notify notify;
  Poller poller;
  auto waiter = notify.wait_until([&] { return notify.notify_one(), false; });
  detail::PollState executor;
  executor.budget = 10;
  Context cx(poller.waker(), &executor);
  CHECK(waiter.poll(cx).is_pending());
  CHECK(poller.wakes() == 1);
}

TEST_CASE("in the simulator, each item reaches a waiter although other waiters give up") {
  const auto test = []() -> Task<> {
    Items items;
    const auto consume = [&]() -> Task<> {
      if (random(2) == 0) {
        const Result<void> popped = co_await timeout(std::chrono::microseconds(random(3)), items.pop());
        if (popped) co_return;
      }
      co_await items.pop();
    };
    const auto produce = [&]() -> Task<> {
      co_await sleep(std::chrono::microseconds(random(3)));
      items.push();
    };
    const Clock::time_point start = Clock::now();
    co_await scope([&](Scope& tasks) -> Task<> {
      for (int i = 0; i < 5; ++i) {
        tasks.spawn(consume());
        tasks.spawn(produce());
      }
      co_return;
    });
    if (Clock::now() - start > 1ms) throw std::logic_error("only the expiry of a wake let a waiter go on");
  };
  for (const bool spurious_polls : {false, true})
    explore(test, {.seeds = scaled(1000), .simulation = {.spurious_polls = spurious_polls}});
}

TEST_CASE("on real threads, no notify_one or notify_all is lost between the test and the wait") {
  static constexpr int consumers = 3;
  static constexpr int rounds = scaled(1000);
  on_each_executor([](Executor& executor) {
    Items items;
    Notify changed;
    std::atomic<int> popped = 0;
    // Each consumer takes one item in a round, so no consumer can make up for a wake that another has lost.
    const auto end_of = [&](int round) {
      return changed.wait_until([&popped, round] { return popped >= round * consumers; });
    };
    for (int who = 0; who < consumers; ++who) {
      executor.start([&]() -> Task<> {
        for (int round = 1; round <= rounds; ++round) {
          co_await items.pop();
          if (++popped == round * consumers) changed.notify_all();
          co_await end_of(round);
        }
      });
    }
    for (int round = 1; round <= rounds; ++round) {
      for (int who = 0; who < consumers; ++who) items.push();
      block_on(end_of(round));
    }
    executor.join();
    CHECK(items.size() == 0);
  });
}

}  // namespace
}  // namespace rouse::test
