#include "observe/scheduler_metrics.hpp"

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "scheduler/shared.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {

Metrics scheduler_metrics(const Shared& shared) {
  Metrics metrics;
  // The ends are read before the spawns, so that the difference is never negative.
  const std::uint64_t ended = shared.sum_over_cores(&CoreStatistics::ended);
  metrics.tasks_spawned = shared.tasks_spawned();
  metrics.tasks_alive = metrics.tasks_spawned - ended;
  metrics.tasks_cancelled = shared.sum_over_cores(&CoreStatistics::cancelled);
  metrics.undrained_futures = shared.blocked_polls.undrained_futures;
  metrics.blocked_in_place = shared.blocked_polls.size();
  for (std::size_t group = 0; group < shared.groups().size(); ++group) {
    const GroupState& state = shared.groups()[group];
    GroupMetrics& figures = metrics.groups.emplace_back(
        GroupMetrics{.name = state.name, .shares = state.shares, .queue_depth = shared.injection_queue(group).size()});
    metrics.injection_queue_depth += figures.queue_depth;
    for (const Remote* remote : shared.remotes()) {
      figures.queue_depth += remote->queues(group).size();
      figures.run_time += std::chrono::nanoseconds(remote->queues(group).run_time.get());
    }
  }
  metrics.timers = system_timers_set();
  // The child of a fork() may have inherited the driver's own lock from a thread that it does not have.
  const Driver* driver = shared.driver_lock.driver();
  if (driver != nullptr && shared.belongs_to_this_process()) driver->add_to(metrics);
  if (!shared.use_io_uring) metrics.files.backend = FileBackend::blocking_pool;
  for (const Remote* remote : shared.remotes()) {
    metrics.workers.push_back({.polls = remote->current_poll.polls(),
                               .steals = remote->statistics.steals.get(),
                               .parks = remote->statistics.parks.get(),
                               .queue_depth = remote->queue_depth(),
                               .busy_time = remote->statistics.busy.total()});
    remote->probe.add_histograms_to(metrics);
  }
  return metrics;
}

}  // namespace rouse::detail
