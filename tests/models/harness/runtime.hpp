// The library's real scheduler and tasks, built with the model's atomics. Only one file of a program may include this.
#pragma once

#include <cstddef>
#include <memory>
#include <source_location>
#include <utility>

#include <rouse/core/poll_fn.hpp>
#include <rouse/runtime/spawn.hpp>

#include "futures.hpp"
#include "model.hpp"
#include "scheduler/run_worker.hpp"
#include "scheduler/shared.hpp"
#include "timers.hpp"

#define ROUSE_QUEUE_HEADER "concurrent_queue.hpp"
// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics
#include "core/hidden_from_tsan.cpp"
#include "observe/inspection.cpp"
#include "probe/probe.cpp"
#include "scheduler/core.cpp"
#include "scheduler/injection_queue.cpp"
#include "scheduler/monitor.cpp"
#include "scheduler/search.cpp"
#include "scheduler/shared.cpp"
#include "scheduler/tick.cpp"
#include "task/group_table.cpp"
#include "task/registry.cpp"
#include "task/scheduler.cpp"
#include "task/task_header.cpp"
#include "task/unhandled.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace rouse::model {

/// The shard that a core gets for its timers. A model that sets a timer points this to a shard of its own.
inline detail::TimerShard* timer_shard = nullptr;

/// A runtime whose workers and monitor are threads of the model.
class Runtime final : public detail::Shared {
 public:
  explicit Runtime(std::size_t cores) : Shared({.cores = cores}) {}

  std::shared_ptr<Scheduler> lease() override { return {std::shared_ptr<Scheduler>(), this}; }

  /// Spawns a task whose one poll calls `body`.
  template <class Body>
  void spawn(Body body, const SpawnOptions& options = {}) {
    spawn_future(poll_fn([body = std::move(body)](Context&) mutable -> Poll<void> {
                   body();
                   return ready;
                 }),
                 options);
  }

  template <Future F>
  void spawn_future(F future, const SpawnOptions& options = {}) {
    detail::Admission(*this).spawn(std::move(future), options, std::source_location::current());
  }

  /// Makes the workers and the monitor return. Call this once the last task is in its last poll.
  void stop_threads() {
    stop();
    monitor_switch.stop();
  }
};

}  // namespace rouse::model

// The scheduler asks these of the process. A model has no fork(), no exit(), no timer thread and no late spawn.
// NOLINTBEGIN(misc-definitions-in-headers): the library declares these out of line
namespace rouse::detail {
std::size_t thread_number() noexcept { return model::thread_index(); }
unsigned fork_generation() noexcept { return 0; }
bool own_thread_is_exiting() noexcept { return false; }
const Wakeable* exiting_task() noexcept { return nullptr; }
TimerShard& take_timer_shard() { return *model::timer_shard; }
void return_timer_shard(TimerShard&) noexcept {}
void Scheduler::drain_on_this_thread(TaskHeader&) noexcept { model::check(false, "no task is spawned late"); }
}  // namespace rouse::detail
// NOLINTEND(misc-definitions-in-headers)
