// The loop around a core that is alone, on a thread that has a loop of its own: the host's. The core counts as parked
// between the thread's visits, and the host watches the driver's descriptor on the core's behalf.
#pragma once

#include <concepts>
#include <utility>

#include <rouse/detail/task/scheduler.hpp>

#include "scheduler/core.hpp"

namespace rouse::detail {

/// One visit of the host's thread to the core.
struct HostVisit {
  bool sleeps = true;  ///< True if the thread sleeps when no task is ready. Otherwise the visit ends then.
  WakeTime deadline = {};
  TaskHeader* task = nullptr;  ///< A new task that the visit starts, or null.
  bool has_begun = false;
};

enum class VisitEnd {
  idle,
  tasks_are_left,
  recalled,  ///< The visit is not over. The caller deals with the recall, and calls `run_in_host` again.
  stopping,
};

/// A visit runs at least one tick, if a task is ready. Before the first visit, call `Core::park_in_host`. After a tick
/// in which the core has been recalled, this touches neither `visit` nor `is_done`, which may be gone by then.
template <std::predicate IsDone>
VisitEnd run_in_host(Core& core, Executor* executor, HostVisit& visit, IsDone is_done) noexcept {
  const auto is_over = [&] { return is_done() || (visit.deadline && steady_now() >= *visit.deadline); };
  const Core::Guard guard(core, executor);
  const bool is_resumed = std::exchange(visit.has_begun, true);
  if (!is_resumed) {
    // No monitor interrupts this core, so only a reading after each poll keeps a deadline when polls become slow.
    core.unpark_in_host(visit.deadline ? 1 : most_unmonitored_polls);
    if (visit.task) visit.task->scheduler->start(*visit.task);
  }
  for (bool had_tasks = true, goes_on = !is_resumed || !is_over(); goes_on;) {
    if (had_tasks || core.search()) {
      had_tasks = core.tick();
      if (core.remote().is_recalled.load()) return VisitEnd::recalled;
      goes_on = !is_over();
    } else {
      goes_on = visit.sleeps && !is_over();
      if (goes_on && !core.park(visit.deadline)) return VisitEnd::stopping;
    }
  }
  return core.park_in_host() ? VisitEnd::tasks_are_left : VisitEnd::idle;
}

}  // namespace rouse::detail
