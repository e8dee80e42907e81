#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "observe/wait_graph.hpp"
#include "sim/chooser.hpp"

namespace rouse::detail {

/// Looks for a deadlock among some tasks while others go on.
///
/// A search inspects every task, so it spends credit that the steps earn, and a run stays linear in its steps. While a
/// task waits for a lock, there is a search after each step that has credit. A small test therefore fails in the very
/// step that closes the cycle, and a large one about as many steps later as it has tasks. A cycle without a lock is
/// rare, and is looked for much less often.
class CycleCheck {
 public:
  /// Call this after each poll. A task that has ended waits for nothing.
  void note_poll(SimTask& task, bool waits_for_lock) noexcept {
    if (std::exchange(task.waits_for_lock, waits_for_lock)) --lock_waiters_;
    if (waits_for_lock) ++lock_waiters_;
  }

  /// Call this after each step. It may throw `std::bad_alloc`.
  bool finds_deadlock(std::span<SimTask* const> tasks) {
    credit_ = std::min(credit_ + 1, most_credit);
    ++steps_since_search_;
    if (lock_waiters_ > 0 ? credit_ <= 0 : steps_since_search_ < rare_search_gap * (last_cost_ + least_cost))
      return false;

    BareWaitGraph graph;
    for (const SimTask* task : tasks) add(*task->header, graph);
    graph.connect();
    last_cost_ = static_cast<std::int64_t>(graph.cost());
    credit_ -= last_cost_ + least_cost;
    steps_since_search_ = 0;
    return std::ranges::any_of(graph.cycles(), &WaitGraph::Cycle::is_deadlock);
  }

 private:
  // The unit of these is one task, frame or branch that is inspected, which takes less time than a step does.

  /// Enough for a search after each step of a typical unit test.
  static constexpr std::int64_t most_credit = 2000;
  /// What a search costs beside its tasks.
  static constexpr std::int64_t least_cost = 16;
  /// While no task waits for a lock, searches take one part in this many.
  static constexpr std::int64_t rare_search_gap = 64;

  // Nothing else runs meanwhile, so the task needs no `begin_inspection`. Only one that waits in place is running.
  static void add(const TaskHeader& task, WaitGraph& graph) {
    using State = WaitGraph::State;
    if (task.state.is_running()) {
      graph.add_task(&task, State::uninspected);
    } else {
      task.describe(graph);
      graph.add_task(&task, task.state.is_notified() ? State::queued : State::waiting);
    }
  }

  std::size_t lock_waiters_ = 0;
  std::int64_t credit_ = most_credit;
  std::int64_t last_cost_ = 0;
  std::int64_t steps_since_search_ = 0;
};

}  // namespace rouse::detail
