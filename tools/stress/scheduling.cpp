#include <algorithm>
#include <thread>

#include "scenario.hpp"

namespace stress {
namespace {

using rouse::Task;

Task<int> numbered(int number, Tally::Token, Random random) {
  for (int turn = random.below(4); turn > 0; --turn) co_await random_pause(random);
  co_return number;
}

Task<> spawn_storm(Tally& tally, Random random) {
  std::vector<rouse::JoinHandle<int>> handles;
  // The count is sometimes more than a local queue holds.
  const int count = random.one_in(8) ? 5000 : 1 + random.below(300);
  for (int i = 0; i < count; ++i) {
    handles.push_back(rouse::spawn(numbered(i, tally.token(), random.fork())));
    if (random.one_in(4)) handles.back().on_done([token = tally.token()] {});
  }
  for (int i = 0; i < count; ++i) {
    const int choice = random.below(4);
    if (choice == 0) handles[i] = {};
    if (choice == 1) handles[i].cancel();
    try {
      if (!handles[i]) continue;
      const int result = co_await handles[i];
      require(result == i, "a handle gives its own task's result");
    } catch (const rouse::Cancelled&) {
      require(choice == 1, "only a cancelled task throws Cancelled");
    }
  }
}

Task<> respawn(Tally::Token token, std::atomic<int>& owed_clean_ups, Random random) {
  const auto clean_up = [&]() -> Task<> {
    co_await random_pause(random);
    --owed_clean_ups;
  };
  ++owed_clean_ups;
  co_await rouse::finally(rouse::sleep(random.one_in(50) ? 1h : random.up_to(100us)), clean_up);
  if (!random.one_in(1000)) rouse::spawn(respawn(std::move(token), owed_clean_ups, random));
}

}  // namespace

void spawn_and_cancel(ScenarioArgs args) {
  for (int i = 0; i < 200; ++i) {
    const auto handle = args.runtime.spawn(numbered(i, args.tally.token(), args.random.fork()));
    spin_for(args.random.up_to(5us));
    handle.cancel();
  }
  run_tasks(args, 4, [&](int, Random random) { return spawn_storm(args.tally, random); });
}

void outside_wakes(ScenarioArgs args) {
  constexpr int wakes = 500;
  std::atomic<int> sent = 0;
  std::atomic<int> seen = -1;
  rouse::Waker waker;
  auto listener = args.runtime.spawn(rouse::poll_fn([&](rouse::Context& cx) -> rouse::Poll<> {
    if (seen < 0) waker = cx.waker();
    const int latest = sent.load(std::memory_order_relaxed);  // only the wake orders this after the store
    seen = latest;
    return latest == wakes ? rouse::Poll<>(rouse::ready) : rouse::pending;
  }));
  for (int number = 0; number < wakes; ++number) {
    while (seen < number) std::this_thread::yield();
    spin_for(args.random.up_to(60us));
    sent.store(number + 1, std::memory_order_relaxed);
    waker.wake_by_ref();
  }
  rouse::block_on(listener);
}

void timers(ScenarioArgs args) {
  run_tasks(args, 1 + args.random.below(50), [](int, Random random) -> Task<> {
    for (int i = 0; i < 10; ++i) {
      const rouse::Clock::time_point deadline = rouse::Clock::now() + random.up_to(2ms);
      rouse::Sleep timer = rouse::sleep(random.one_in(2) ? 1h : random.up_to(200us));
      static_cast<void>(co_await rouse::timeout(random.up_to(200us), rouse::borrow(timer)));
      timer.reset(deadline);
      co_await timer;
      require(rouse::Clock::now() >= deadline, "no timer is early");
    }
  });
}

void blocked_workers(ScenarioArgs args) {
  run_tasks(args, 1, [&](int, Random random) -> Task<> {
    rouse::Event event;
    auto woken = rouse::spawn(event.wait());
    co_await rouse::sleep(1ms);
    auto spawned = rouse::spawn(rouse::sleep(random.up_to(100us)));
    event.set();
    do {
      std::this_thread::sleep_for(random.up_to(2ms));
    } while (args.runtime.workers() > 1 && !(woken.is_finished() && spawned.is_finished()));
    co_await rouse::join(std::move(woken), std::move(spawned));
    const int answer = co_await rouse::spawn_blocking([] { return spin_for(100us), 7; });
    require(answer == 7, "a blocking call gives its result");
  });
}

void shutdown_under_load(ScenarioArgs args) {
  Tally tally;
  std::atomic<int> owed_clean_ups = 0;
  {
    std::jthread outsider;
    rouse::Runtime runtime({.workers = args.runtime.workers()});
    outsider = std::jthread([&, spawner = runtime.spawner(), random = args.random.fork()]() mutable {
      for (int i = 0; i < 200; ++i) {
        spawner.spawn(respawn(tally.token(), owed_clean_ups, random.fork()));
        spin_for(random.up_to(30us));
      }
    });
    std::this_thread::sleep_for(args.random.up_to(4ms));
    if (args.random.one_in(2)) runtime.shutdown(args.random.up_to(1ms));
  }
  require(tally.is_empty(), "a shutdown destroys every task");
  require(owed_clean_ups == 0, "a shutdown runs each clean-up once");
}

void observers(ScenarioArgs args) {
  // This scenario starts a waiting task of its own, so that each dump has something that it must show, in any mix.
  rouse::Event end;
  std::atomic<bool> has_started = false;
  const auto wait_for_end = [&]() -> Task<> {
    has_started = true;
    co_await end.wait();
  };
  auto witness = args.runtime.spawn(wait_for_end, {.name = "witness"});
  while (!has_started) std::this_thread::yield();

  for (int i = 0; i < 5; ++i) {
    args.runtime.start_tracing();
    std::this_thread::sleep_for(args.random.up_to(2ms));
    args.runtime.block_on(rouse::yield_now());
    std::vector<std::uint64_t> ids;
    std::ptrdiff_t witnesses = 0;
    for (const rouse::TaskGroup& group : args.runtime.dump().groups) {
      for (const rouse::TaskInfo& task : group.tasks) ids.push_back(task.id);
      witnesses += std::ranges::count(group.tasks, "witness", &rouse::TaskInfo::name);
    }
    require(witnesses == 1, "a dump has a task that waits");
    std::ranges::sort(ids);
    require(std::ranges::adjacent_find(ids) == ids.end(), "a dump has no task twice");
    const rouse::Trace trace = args.runtime.stop_tracing();
    const rouse::Metrics metrics = args.runtime.metrics();
    require(metrics.tasks_alive <= metrics.tasks_spawned, "no more tasks are alive than were spawned");
    require(!trace.polls.empty() || trace.overwritten > 0, "a trace has the polls that were made");
    for (const rouse::Trace::Poll& poll : trace.polls) require(poll.spawned_at.line() > 0, "no trace record is torn");
  }
  end.set();
  rouse::block_on(witness);
}

}  // namespace stress
