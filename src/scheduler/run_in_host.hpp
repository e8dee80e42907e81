// The loop around a core that is alone, on a thread that has a loop of its own: the host's. The core counts as parked
// whenever the thread is not in this function, and the host watches the driver's descriptor on the core's behalf.
#pragma once

#include <concepts>
#include <optional>

#include "scheduler/core.hpp"

namespace rouse::detail {

/// One visit of the host's thread to the core.
template <class V>
concept HostVisit = requires(V& visit) {
  /// True if the thread sleeps when no task is ready. Otherwise the visit ends then.
  { visit.sleeps } -> std::convertible_to<bool>;
  { visit.deadline } -> std::convertible_to<WakeTime>;
  /// Called once, on a thread that has the core.
  visit.begin();
  { visit.is_done() } -> std::same_as<bool>;
  /// Called without the core, if the core is recalled. It clears `Remote::is_recalled`.
  visit.yield_core();
};

enum class VisitEnd { idle, tasks_are_left, stopping };

/// Runs at least one tick, if a task is ready. The core must have been parked by `Core::park_in_host`.
template <HostVisit Visit>
VisitEnd run_in_host(Core& core, Executor* executor, Visit& visit) noexcept {
  const auto is_over = [&] { return visit.is_done() || (visit.deadline && steady_now() >= *visit.deadline); };
  std::optional<Core::Guard> guard(std::in_place, core, executor);
  // No monitor interrupts this core, so only a reading after each poll keeps a deadline when polls become slow.
  core.unpark_in_host(visit.deadline ? 1 : most_unmonitored_polls);
  visit.begin();
  for (bool had_tasks = false;;) {
    if (had_tasks || core.search()) {
      had_tasks = core.tick();
      if (core.remote().is_recalled.load()) {
        guard.reset();
        visit.yield_core();
        guard.emplace(core, executor);
      }
      if (is_over()) break;
    } else if (!visit.sleeps || is_over()) {
      break;
    } else if (!core.park(visit.deadline)) {
      return VisitEnd::stopping;
    }
  }
  return core.park_in_host() ? VisitEnd::tasks_are_left : VisitEnd::idle;
}

}  // namespace rouse::detail
