// A core without a worker. These tests drive it one step at a time, so they know exactly where each task is.
#include "scheduler/core.hpp"

#include <algorithm>
#include <memory>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "scheduler/shared.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

using detail::Core;

class CoresWithoutThreads final : public detail::Shared {
 public:
  explicit CoresWithoutThreads(std::size_t cores) : Shared({.cores = cores}) {}

  std::shared_ptr<Scheduler> lease() override { return nullptr; }

  template <Work W>
  auto spawn(W work) {
    return detail::Admission(*this).spawn(std::move(work), {}, std::source_location::current());
  }
};

void tick_until_idle(Core& core) {
  while (core.tick()) {
  }
}

}  // namespace

TEST_CASE("a tick runs the tasks that are ready, and does not wait for the others") {
  CoresWithoutThreads shared(1);
  Event event;
  auto waiting = shared.spawn([&]() -> Task<> { co_await event.wait(); });
  auto quick = shared.spawn([]() -> Task<int> { co_return 7; });
  CHECK_FALSE(quick.is_finished());

  const Core::Guard guard(shared.core(0));
  tick_until_idle(shared.core(0));
  CHECK(quick.take() == 7);
  CHECK_FALSE(waiting.is_finished());

  std::thread([&] { event.set(); }).join();
  CHECK(shared.injection_queue(0).size() == 1);
  tick_until_idle(shared.core(0));
  CHECK(waiting.is_finished());
}

TEST_CASE("a tick returns although a task is always ready") {
  CoresWithoutThreads shared(1);
  unsigned polls = 0;
  auto endless = shared.spawn([&]() -> Task<> {
    for (;;) {
      ++polls;
      co_await yield_now();
    }
  });
  const Core::Guard guard(shared.core(0));
  for (int ticks = 0; ticks < 3; ++ticks) {
    CHECK(shared.core(0).tick());
    CHECK(std::exchange(polls, 0) > 0);
  }
  endless.cancel();
  tick_until_idle(shared.core(0));
  CHECK(endless.is_finished());
}

TEST_CASE("a core is handed to another thread with the tasks in its queue") {
  CoresWithoutThreads shared(1);
  Core& core = shared.core(0);
  std::vector<std::thread::id> polled_on;
  auto task = shared.spawn([&]() -> Task<> {
    while (polled_on.size() < 5) {
      polled_on.push_back(std::this_thread::get_id());
      std::this_thread::sleep_for(detail::tick_length);
      co_await yield_now();
    }
  });
  {
    const Core::Guard guard(core);
    CHECK(on_worker());
    CHECK(core.tick());
  }
  CHECK_FALSE(on_worker());
  CHECK(core.remote().queue_depth() == 1);

  std::thread([&] {
    const Core::Guard guard(core);
    tick_until_idle(core);
  }).join();
  CHECK(task.is_finished());
  CHECK(polled_on.size() == 5);
  CHECK(std::ranges::count(polled_on, std::this_thread::get_id()) == 1);
}

TEST_CASE("a core without tasks steals only in a search, and takes the older half") {
  CoresWithoutThreads shared(2);
  std::vector<int> ran;
  {
    const Core::Guard guard(shared.core(0));
    for (int number = 0; number < 6; ++number) {
      shared.spawn([&ran, number]() -> Task<> {
        ran.push_back(number);
        co_return;
      });
    }
  }
  {
    Core& thief = shared.core(1);
    const Core::Guard guard(thief);
    CHECK_FALSE(thief.tick());
    CHECK(ran.empty());
    REQUIRE(thief.search());
    CHECK(thief.remote().queue_depth() == 2);  // The first is kept for the next tick.
    CHECK(shared.core(0).remote().queue_depth() == 3);
    tick_until_idle(thief);
    ran.resize(3);  // If that took several ticks, the thief has gone on to relieve a core that seems stuck.
    CHECK(ran == std::vector{0, 1, 2});
  }
  const Core::Guard guard(shared.core(0));
  tick_until_idle(shared.core(0));
  CHECK(shared.sum_over_cores(&detail::CoreStatistics::finished) == 6);
}

TEST_CASE("a steal that cost more than it gained begins a back-off, which lasts longer after a larger loss") {
  const detail::StealBackOff::TimePoint now{std::chrono::hours(1)};
  detail::CurrentPoll others_poll;
  detail::StealBackOff other(others_poll);
  bool other_is_stuck = false;
  detail::StealProfit profit;
  const auto steal = [&](std::size_t tasks, std::chrono::nanoseconds work, unsigned contended_locks = 0) {
    profit.note_steal(other, tasks);
    if (!other_is_stuck) others_poll.begin_unregistered(nullptr, 0, {});
    profit.note_work(work);
    detail::contended_locks() += contended_locks;
    profit.settle(now);
    return other.is_on();
  };
  CHECK_FALSE(steal(100, 1ms));
  CHECK_FALSE(steal(1, 0ns));  // The earlier gain makes up for this loss.
  CHECK(steal(1, 1ms, 1000));
  CHECK_FALSE(other.end(now + detail::longest_steal_back_off - 1ns));
  CHECK(other.end(now + detail::longest_steal_back_off));
  CHECK(steal(1, 0ns));
  CHECK(other.end(now + detail::longest_steal_back_off / 2));
  other_is_stuck = true;
  CHECK_FALSE(steal(100, 0ns));
}

TEST_CASE("a thief takes all the short tasks of a core that is stuck, although no such steal pays") {
  static constexpr int tasks = 1000;
  CoresWithoutThreads shared(2);
  shared.spawn([&]() -> Task<> {
    for (int i = 0; i < tasks; ++i) spawn([]() -> Task<> { co_return; });
    std::jthread thief([&core = shared.core(1)] {
      const Core::Guard guard(core);
      while (core.search()) tick_until_idle(core);
      CHECK(core.remote().statistics.finished.get() == tasks);
      core.remote().is_recalled.store(true);
      CHECK(core.search());  // This ends the search, so that the thread may give the core up.
    });
    thief.join();
    const detail::StealBackOff::Theft theft = shared.core(0).remote().steal_back_off.take_theft();
    CHECK(theft.thief != nullptr);
    CHECK(theft.tasks == 0);  // Tasks that have not run yet are not charged.
    co_return;
  });
  const Core::Guard guard(shared.core(0));
  tick_until_idle(shared.core(0));
}

TEST_CASE("a searcher leaves a core alone during its back-off, until that core makes a long poll") {
  CoresWithoutThreads shared(2);
  const auto slow = []() -> Task<> {
    std::this_thread::sleep_for(detail::long_poll);
    co_return;
  };
  const auto on_core = [&](std::size_t index, const auto& step) {
    const Core::Guard guard(shared.core(index));
    step(shared.core(index));
  };
  detail::Remote& victim = shared.core(0).remote();
  victim.steal_back_off.begin(std::chrono::steady_clock::now() + 1h);
  on_core(0, [&](Core&) { shared.spawn(slow), shared.spawn(slow); });
  CHECK(victim.queue_depth() == 2);
  CHECK_FALSE(victim.has_work_for_searchers());
  on_core(0, [](Core& core) { CHECK(core.tick()); });
  on_core(1, [](Core& core) {
    REQUIRE(core.search());
    tick_until_idle(core);
  });
  CHECK(shared.core(1).remote().statistics.finished.get() == 1);
}

TEST_CASE("two busy cores even out their queues") {
  CoresWithoutThreads shared(2);
  const auto endless = []() -> Task<> {
    for (;;) {
      std::this_thread::sleep_for(detail::balance_interval);  // Each core is as slow as the other, so neither is stuck.
      co_await yield_now();
    }
  };
  for (const auto& [core, tasks] : {std::pair(0, 100), std::pair(1, 2)}) {
    const Core::Guard guard(shared.core(core));
    for (int task = 0; task < tasks; ++task) shared.spawn(endless);
  }
  const auto tick = [&](int core) {
    const Core::Guard guard(shared.core(core));
    return shared.core(core).tick();
  };
  const auto depth = [&](int core) { return shared.core(core).remote().queue_depth(); };
  for (int rounds = 0; rounds < 50 && (depth(1) < 45 || depth(1) > 57); ++rounds) CHECK((tick(0) && tick(1)));
  CHECK(depth(1) == doctest::Approx(51).epsilon(0.12));

  shared.cancel_tasks();
  while (tick(0) || tick(1)) {
  }
}

TEST_CASE("a core that parks after a task was injected unparks itself") {
  CoresWithoutThreads shared(1);
  Core& core = shared.core(0);
  const Core::Guard guard(core);
  CHECK_FALSE(core.tick());
  CHECK_FALSE(core.search());

  // The core still counts as searching, so this spawn unparks nobody.
  JoinHandle<> task;
  std::thread([&] { task = shared.spawn([]() -> Task<> { co_return; }); }).join();
  REQUIRE(core.park());
  REQUIRE(core.search());
  CHECK(core.tick());
  CHECK(task.is_finished());
}

}  // namespace rouse::test
