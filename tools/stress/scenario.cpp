#include "scenario.hpp"

#include <array>

#include "rounds.hpp"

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
      Scenario{"reserving", "reserved room carries each message, and weak senders let a channel end", reservations},
      Scenario{"broadcasts", "a message arrives or counts as missed, and no change of a watch is lost", broadcasts},
      Scenario{"permits", "splits, downgrades and closing neither make nor lose a permit", split_permits},
      Scenario{"sets", "a cancel handle ends only its own task, and a set reports each once", cancel_handles},
      Scenario{"streams", "a chain gives each item once, and drains its futures", stream_chains},
      Scenario{"deadlines", "code sees the deadline of the timeouts that can cancel it", deadlines},
      Scenario{"rates", "no token is early, though waiters time out", rate_limits},
      Scenario{"pools", "no connection is reused in mid-request, and retries keep to a budget", pools},
      Scenario{"max_tasks", "the limit holds, and each task gives its place back", task_limit},
      Scenario{"frames", "frames pass a proxy whole and in order, though calls time out", framing},
      Scenario{"datagrams", "each Unix-domain, UDP or multicast datagram arrives once", datagrams},
#ifndef ROUSE_UNDER_QEMU  // qemu-user 7.2 lacks SO_PEERNAME, with which a TCP connection is adopted.
      Scenario{"handovers", "a connection that is released, passed and adopted loses no byte", handovers},
#endif
      Scenario{"files", "a write that times out has not happened, and a replace is atomic", files},
      Scenario{"processes", "a child's bytes and status arrive, and every child is reaped", processes},
      Scenario{"stdio", "the standard streams lose no byte, though calls time out", standard_streams},
      Scenario{"local", "a LocalRuntime loses no wake, and keeps its tasks on its thread", local_runtime},
      Scenario{"awaitables", "a drain waits for a foreign awaitable or callback, and keeps its result", foreign_work},
      Scenario{"waiters", "std::futures and foreign coroutines learn each outcome, even at shutdown", foreign_waiters},
      Scenario{"cluster", "a simulation beside real runtimes replays, and keeps synced files", simulated_cluster},
      Scenario{"cycles", "dumps show a cycle of waits, and no deadlock that is not there", wait_cycles},
#ifdef WITH_TLS
      Scenario{"tls", "each byte arrives both ways, while certificates are replaced", tls},
#endif
#ifdef WITH_CURL
      Scenario{"curl", "each transfer gets its own response, though others time out", curl},
#endif
#ifdef WITH_ASIO
      Scenario{"asio", "Asio's operations lose nothing when they time out, and strands keep order", asio},
      Scenario{"beast", "a WebSocket keeps messages whole, while two tasks use each end", beast},
#endif
  };
  static_assert(scenarios.size() <= Scoreboard::most_scenarios);
  return scenarios;
}

void fail_for_unhandled(const rouse::UnhandledException& unhandled) {
  rouse::print_unhandled_exception(unhandled);
  fail("no exception goes unhandled");
}

std::string Random::text(int bound) {
  std::string letters(below(bound), ' ');
  for (char& letter : letters) letter = static_cast<char>('a' + below(26));
  return letters;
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
