// A wake that is lost between a test and a wait, with no `co_await` in between.
#include <cstdint>

#include "sim/seeds.hpp"

namespace rouse::test::lost_wake {
namespace {

struct Flag {
  bool is_set = false;
  Notify changed;
  Event pulse;
};

Task<> set(Flag& flag) {
  flag.is_set = true;
  flag.changed.notify_all();
  flag.pulse.set();
  flag.pulse.reset();
  co_return;
}

Task<> test_then_wait(Flag& flag) {
  while (!flag.is_set) co_await flag.changed.wait();
}

Task<> test_then_wait_in_fiber(Flag& flag) {
  auto waiter = fiber([&] {
    while (!flag.is_set) wait(flag.changed.wait());
  });
  co_await waiter;
}

Task<> test_then_wait_for_event(Flag& flag) {
  while (!flag.is_set) co_await flag.pulse.wait();
}

Task<> wait_then_test(Flag& flag) {
  Notify::Wait change = flag.changed.wait();
  if (!flag.is_set) co_await std::move(change);
}

Task<> wait_until(Flag& flag) {
  auto change = flag.changed.wait_until([&] { return flag.is_set; });
  co_await change;
}

bool loses_a_wake(Task<> (*waiter)(Flag&), bool preempt) {
  try {
    for (std::uint64_t seed = 1; seed <= 100; ++seed) {
      Flag flag;
      const auto test = [&] { return join(spawn(set(flag)), spawn(waiter(flag)), waiter(flag)); };
      simulate(seed, test, {.preempt_at_notify_wait = preempt});
    }
  } catch (const Deadlock&) {
    return true;
  }
  return false;
}

TEST_CASE("preempt_at_notify_wait finds a lost wake, and accuses no correct waiter") {
  CHECK(loses_a_wake(test_then_wait, true));
  CHECK(loses_a_wake(test_then_wait_in_fiber, true));
  CHECK(!loses_a_wake(wait_then_test, true));
  CHECK(!loses_a_wake(wait_until, true));
  CHECK(!loses_a_wake(test_then_wait, false));
}

TEST_CASE("an event waits from its first poll, so a lost wake of one is found without an option") {
  CHECK(loses_a_wake(test_then_wait_for_event, false));
}

TEST_CASE("a task that is preempted at a wait can be crashed, or be drained at the end") {
  const auto spin = []() -> Task<> {
    for (Notify notify;;) {
      notify.notify_one();
      co_await notify.wait();
    }
  };
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const auto test = [&]() -> Task<bool> {
      Cluster cluster;
      const Host host = cluster.add("spinner", spin);
      spawn(spin());
      for (int turn = 0; turn < 5; ++turn) co_await yield_now();
      co_await host.crash();
      co_return host.is_running();
    };
    CHECK(!simulate(seed, test, {.preempt_at_notify_wait = true}));
  }
}

}  // namespace
}  // namespace rouse::test::lost_wake
