#include <algorithm>
#include <optional>
#include <vector>

#include "runtime/worker_pool.hpp"
#include "scheduler/monitor.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// Polls are not timed, which would slow every one. A poll is taken to begin at the first tick that sees it.
constexpr int ticks_in_a_threshold = 4;
constexpr Clock::duration longest_stall_tick = std::chrono::seconds(1);

class StallReporter {
 public:
  StallReporter(WorkerPool& pool, const RuntimeOptions& options)
      : pool_(pool),
        on_stall_(options.on_stall),
        threshold_(options.stall_threshold.get()),
        gap_(options.stall_report_gap),
        sightings_(options.workers) {}

  void operator()() {
    for (const auto& worker : pool_.workers) {
      const std::optional<CurrentPoll::Seen> poll = worker->current.read();
      if (!poll) continue;
      const Clock::time_point now = system_time();
      Sighting& sighting = sightings_[worker->index];
      if (sighting.poll != poll->number) sighting = {.poll = poll->number, .since = now};
      if (sighting.is_reported || now - sighting.since < threshold_ || now < next_report_) continue;
      sighting.is_reported = true;
      try {
        report_stall(*worker, *poll, now - sighting.since);
      } catch (...) {
        pool_.report({.exception = std::current_exception(), .task_name = "on_stall", .spawned_at = {}});
      }
    }
  }

 private:
  struct Sighting {
    std::uint64_t poll = 0;
    Clock::time_point since = {};
    bool is_reported = false;
  };

  void report_stall(const Core& worker, const CurrentPoll::Seen& poll, Clock::duration length) {
    const std::optional<WorkerPool::TaskLabel> task = pool_.label_of(worker, poll);
    if (!task) return;
    next_report_ = gap_.after(system_time());
    on_stall_({task->id, task->name, task->spawned_at, worker.index, length});
  }

  WorkerPool& pool_;
  std::function<void(const Stall&)> on_stall_;
  Clock::duration threshold_;
  Duration gap_;
  std::vector<Sighting> sightings_;
  Clock::time_point next_report_;
};

}  // namespace

void start_stall_reports(WorkerPool& pool, const RuntimeOptions& options) {
  const Clock::duration tick = std::min(options.stall_threshold.get() / ticks_in_a_threshold, longest_stall_tick);
  pool.stall_watch.start(pool, options.thread_name, "stalls", tick, StallReporter(pool, options), true);
}

}  // namespace rouse::detail
