// What must succeed while every allocation and thread start fails: waking, locking, cancelling and shutting down.
#include <deque>
#include <memory>
#include <optional>
#include <thread>

#include "failures/faults.hpp"

namespace rouse::test {
namespace {

void succeeds_without_memory(const std::function<void()>& call) {
  bool has_returned = false;
  CHECK(call_with_faults({}, [&] { return call(), has_returned = true; }));
  CHECK(has_returned);
}

TEST_CASE("without memory, thousands of tasks are woken from outside and from a task, and all run") {
  constexpr int tasks = 10'000;  // more than a local queue holds
  for (const bool from_task : {false, true}) {
    Event go;
    Event trigger;
    std::atomic<int> waiting = 0;
    std::atomic<int> finished = 0;
    const auto waiter = [&]() -> Task<> {
      ++waiting;
      co_await go.wait();
      co_await yield_now();
      ++finished;
    };
    Runtime runtime({.workers = from_task ? 1U : 2U});
    runtime.block_on([&]() -> Task<> {
      spawn([&]() -> Task<> {
        co_await trigger.wait();
        go.set();
      });
      for (int i = 0; i < tasks; ++i) {
        spawn(waiter());
        if (i % 100 == 0) co_await yield_now();  // so that no queue grows while there is memory
      }
    });
    eventually([&] { return waiting == tasks; });
    succeeds_without_memory([&] {
      if (!from_task) go.set();
      trigger.set();
      runtime.run();
    });
    CHECK(finished == tasks);
  }
}

TEST_CASE("without memory, a runtime cancels and drains its tasks") {
  Census census;
  const auto waiter = [](Census::Token) -> Task<> { co_await finally(sleep(1h), yield_now()); };
  std::optional<Runtime> runtime(std::in_place, RuntimeOptions{.workers = 2});
  runtime->block_on([&]() -> Task<> {
    for (int i = 0; i < 1000; ++i) spawn(waiter(census.token()));
    co_return;
  });
  eventually([&] { return runtime->metrics().timers >= 1000; });
  succeeds_without_memory([&] { runtime.reset(); });
  CHECK(census.alive() == 0);
}

/// A waker that uses the event. It would deadlock if it were called under the event's lock.
struct Reentrant {
  void wake() { wakes += event.is_set() ? 1 : 0; }
  Event& event;
  int wakes = 0;
};

TEST_CASE("without memory, users' wakers are still called outside the lock, directly or through a join_all") {
  Event event;
  const auto direct = std::make_shared<Reentrant>(event);
  const auto indirect = std::make_shared<Reentrant>(event);
  const Waker direct_waker = make_waker(direct);
  const Waker indirect_waker = make_waker(indirect);
  Context direct_cx(direct_waker);
  Context indirect_cx(indirect_waker);

  Poller first;
  std::deque<Event::Wait> waits;
  CHECK(first.poll(waits.emplace_back(event)).is_pending());
  for (int i = 0; i < 3; ++i) CHECK(waits.emplace_back(event).poll(direct_cx).is_pending());
  auto all = join_all(std::views::iota(0, 3) | std::views::transform([&](int) { return event.wait(); }));
  CHECK(all.poll(indirect_cx).is_pending());

  // A new thread has no cached blocks in the memory pool, so the list of wakers has to be allocated.
  std::jthread([&] { succeeds_without_memory([&] { event.set(); }); }).join();
  CHECK(first.wakes() == 1);
  CHECK(direct->wakes >= 1);
  CHECK(indirect->wakes == 1);
  CHECK(all.poll(indirect_cx).is_ready());
}

TEST_CASE("without a timer thread a contended lock works, and a waiter that is never polled again blocks nobody") {
  const ChildResult child = run_in_child([] {
    Mutex<> mutex;
    Poller forgetful;
    Poller patient;
    auto held = mutex.try_lock();
    auto abandoned = mutex.lock();
    auto second = mutex.lock();
    CHECK(forgetful.poll(abandoned).is_pending());
    CHECK(patient.poll(second).is_pending());
    succeeds_without_memory([&] { held.reset(); });
    CHECK(patient.wakes() == 1);
    CHECK(patient.poll(second).is_ready());
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("without memory, block_on still waits for its future") {
  Event event;
  std::atomic<int> polls = 0;
  const std::jthread setter([&] {
    while (polls < 3) std::this_thread::yield();
    event.set();
  });
  auto counted = poll_fn([&, wait = event.wait()](Context& cx) mutable { return ++polls, wait.poll(cx); });
  succeeds_without_memory([&] { block_on(counted); });
}

}  // namespace
}  // namespace rouse::test
