#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <thread>

#include "scenario.hpp"

namespace stress {
namespace {

using rouse::Group;
using rouse::Task;

/// The ratio of two groups' shares is limited, so that the weaker group still ends its work within a round.
unsigned random_shares(Random& random) { return 50 + random.below(2000); }

Task<> stay_in(Group group, Tally::Token, Random random) {
  for (int turn = random.below(4); turn >= 0; --turn) {
    require(rouse::current_group() == group, "a task has the group that it was given or has inherited");
    if (random.one_in(8)) spin_for(random.up_to(100us));
    co_await random_pause(random);
  }
}

Task<> pass_on(Group group, Tally& tally, Random random) {
  const auto heir = [&] { return stay_in(group, tally.token(), random.fork()); };
  const int choice = random.below(5);
  if (choice == 0) {
    co_await rouse::spawn(heir());
  } else if (choice == 1) {
    co_await rouse::parallel(heir(), heir(), heir());
  } else if (choice == 2) {
    co_await rouse::fiber([&] { rouse::wait(rouse::spawn(heir())); });
  } else if (choice == 3) {
    co_await rouse::scope([&](rouse::Scope& scope) -> Task<> {
      for (int left = random.below(20); left > 0; --left) scope.spawn(heir());
      co_return;
    });
  } else {
    const Group other = rouse::current_spawner().default_group();
    co_await rouse::spawn(stay_in(other, tally.token(), random.fork()), {.group = other});
  }
}

/// The members of all groups share `turns`, so that they wake each other.
Task<> member_of(Group group, rouse::Mutex<int>& turns, Tally& tally, Random random) {
  const auto work = [&]() -> Task<> {
    for (int i = 0; i < 10; ++i) {
      co_await pass_on(group, tally, random.fork());
      const auto turn = co_await turns.lock();
      require(rouse::current_group() == group, "a wake from another group does not change a task's group");
      co_await random_pause(random);
    }
  };
  co_await rouse::finally(work, [&] { return stay_in(group, tally.token(), random.fork()); });
}

/// Each member is named after its group.
void check_reports(rouse::Runtime& runtime, const std::vector<Group>& made) {
  const rouse::Dump dump = runtime.dump();
  const rouse::Metrics metrics = runtime.metrics();
  for (const rouse::TaskGroup& alike : dump.groups) {
    for (const rouse::TaskInfo& task : alike.tasks) {
      if (!task.name.starts_with("group ")) continue;
      require(alike.scheduling_group_name == task.name, "a dump shows a task's group");
      require(metrics.groups.at(alike.scheduling_group).name == task.name, "a dump numbers groups as the metrics do");
    }
  }
  for (const Group& group : made) {
    const auto found = std::ranges::find(metrics.groups, group.name(), &rouse::GroupMetrics::name);
    require(found != metrics.groups.end() && found->shares == group.shares(), "the metrics have each group's shares");
  }
}

/// Keeps every worker busy, and more tasks queued, for as long as it lives.
class Load {
 public:
  /// Each task runs `step(random)` over and over.
  template <class Step>
  Load(ScenarioArgs& args, Step step) {
    for (auto left = args.runtime.workers() + args.random.below(4); left > 0; --left)
      tasks_.push_back(args.runtime.spawn(repeat(step, args.random.fork())));
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() {
    is_over_ = true;
    rouse::block_on(rouse::join_all(std::move(tasks_)));
  }

  void wait_until_all_have_run() const {
    while (started_ < tasks_.size()) std::this_thread::sleep_for(100us);
  }

 private:
  template <class Step>
  Task<> repeat(Step step, Random random) {
    ++started_;
    while (!is_over_) co_await step(random);
  }

  std::atomic<bool> is_over_ = false;
  std::atomic<std::size_t> started_ = 0;
  std::vector<rouse::JoinHandle<>> tasks_;
};

cpu_set_t cpus_of(pid_t thread) {
  cpu_set_t cpus;
  require(sched_getaffinity(thread, sizeof cpus, &cpus) == 0, "a thread's affinity can be read");
  return cpus;
}

void require_pinned(const cpu_set_t& allowed) {
  const cpu_set_t own = cpus_of(0);
  require(CPU_COUNT(&own) == 1, "a pinned worker has one CPU");
  require(CPU_ISSET(sched_getcpu(), &allowed), "a pinned worker runs on a CPU that the process is allowed");
}

}  // namespace

void groups(ScenarioArgs args) {
  rouse::Mutex<int> turns(0);
  std::vector<Group> made;
  std::vector<rouse::JoinHandle<>> members;
  // The default group always has a task ready, and must starve no other group.
  const Load load(args, [](Random&) { return rouse::yield_now(); });
  for (int left = 1 + args.random.below(8); left > 0; --left) {
    const std::string name = "group " + std::to_string(left);
    const Group group = made.emplace_back(args.runtime.group({.name = name, .shares = random_shares(args.random)}));
    for (int count = 1 + args.random.below(4); count > 0; --count) {
      members.push_back(
          args.runtime.spawn(member_of(group, turns, args.tally, args.random.fork()), {.name = name, .group = group}));
    }
    std::this_thread::sleep_for(args.random.up_to(500us));
    made[args.random.below(static_cast<int>(made.size()))].set_shares(random_shares(args.random));
    if (args.random.one_in(2)) check_reports(args.runtime, made);
  }
  for (rouse::JoinHandle<>& member : members) {
    const bool cancels = args.random.one_in(4);
    if (cancels) member.cancel();
    try {
      rouse::block_on(member);
    } catch (const rouse::Cancelled&) {
      require(cancels, "only a cancelled task throws Cancelled");
    }
  }
}

void due_yields(ScenarioArgs args) {
  const Load load(args, [](Random&) { return rouse::yield_if_due(); });
  load.wait_until_all_have_run();
  run_tasks(args, 4, [](int, Random random) -> Task<> {
    // Each loop ends only if its own task is polled again, for the timer or for the other branch.
    bool has_slept = false;
    const auto compute = [&]() -> Task<> {
      while (!has_slept) co_await rouse::yield_if_due();
    };
    const auto compute_on_a_fiber = [&] {
      while (!has_slept) rouse::wait(rouse::yield_if_due());
    };
    const auto sleep = [&]() -> Task<> {
      co_await rouse::sleep(random.up_to(500us));
      has_slept = true;
    };
    const rouse::Result<void> computed = co_await rouse::timeout(random.up_to(500us), compute());
    require(!computed, "a loop over yield_if_due can be timed out");
    co_await rouse::join(compute(), rouse::fiber(compute_on_a_fiber), sleep());
  });
}

void long_polls(ScenarioArgs args) {
  const Load load(args, [](Random& random) {
    spin_for(random.up_to(random.one_in(20) ? 2ms : 200us));
    return rouse::yield_now();
  });
  load.wait_until_all_have_run();
  const std::jthread with_timers(timers, ScenarioArgs{args.runtime, args.tally, args.random.fork()});
  sockets(args);
}

void pinned_workers(ScenarioArgs args) {
  const cpu_set_t allowed = cpus_of(getpid());
  rouse::Runtime runtime({.workers = args.runtime.workers(), .pin_workers = true});
  ScenarioArgs pinned{runtime, args.tally, args.random.fork()};
  run_tasks(pinned, 8, [&](int, Random random) -> Task<> {
    for (int i = 0; i < 10; ++i) {
      co_await random_pause(random);
      require_pinned(allowed);
      if (random.one_in(4)) rouse::block_in_place([&] { std::this_thread::sleep_for(random.up_to(200us)); });
    }
    const cpu_set_t of_blocking_thread = co_await rouse::spawn_blocking([] { return cpus_of(0); });
    require(CPU_EQUAL(&of_blocking_thread, &allowed), "a blocking thread does not inherit a worker's CPU");
  });
}

}  // namespace stress
