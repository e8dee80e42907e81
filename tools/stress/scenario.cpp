#include "scenario.hpp"

#include <array>

namespace stress {

std::span<const Scenario> all_scenarios() {
  static constexpr std::array scenarios{
      Scenario{"spawn", "in a storm of spawns and cancellations, each task ends once", spawn_and_cancel},
      Scenario{"wakes", "no wake from an outside thread is lost as workers park", outside_wakes},
      Scenario{"timers", "no timer is early or lost", timers},
      Scenario{"channels", "each message arrives once and in order, though calls time out", channels},
      Scenario{"locks", "critical sections exclude each other, and no permit is lost", locks},
      Scenario{"scopes", "no child outlives its scope, and no exception vanishes", scopes},
      Scenario{"forks", "each fork runs once, and none outlives a cancellation", forks},
      Scenario{"fibers", "stacks and exceptions survive migration and cancellation", fibers},
      Scenario{"sockets", "each byte comes back over loopback, in order", sockets},
      Scenario{"blocked", "the tasks behind a blocked worker are rescued", blocked_workers},
      Scenario{"shutdown", "a shutdown under load destroys every task and runs its clean-up", shutdown_under_load},
      Scenario{"observers", "dumps, traces and metrics stay correct beside the other scenarios", observers},
  };
  return scenarios;
}

rouse::Task<> random_pause(Random& random) {
  const int choice = random.below(16);
  if (choice == 0) co_await rouse::sleep(random.up_to(200us));
  if (choice >= 10) co_await rouse::yield_now();
}

void spin_for(std::chrono::microseconds length) {
  for (const auto end = rouse::Clock::now() + length; rouse::Clock::now() < end;) {
  }
}

}  // namespace stress
