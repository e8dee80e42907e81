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
      Scenario{"conditions", "wait_until loses no wake, though waiters time out or throw", conditions},
      Scenario{"groups", "tasks keep and pass on their groups, and no group starves", groups},
      Scenario{"due_yields", "loops that call only yield_if_due let every task run", due_yields},
      Scenario{"long_polls", "timers and sockets are served beside long polls", long_polls},
      Scenario{"pinned", "each worker stays on one allowed CPU, and blocking threads do not", pinned_workers},
      Scenario{"in_place", "other tasks run while block_in_place blocks, wherever it is called", blocking_in_place},
      Scenario{"handoffs", "a shutdown waits for block_in_place, and clean-up may call it", shutdown_while_blocked},
      Scenario{"undrained", "a future that is destroyed undrained has cleaned up when it is gone", undrained_futures},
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
