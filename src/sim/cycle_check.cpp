#include "sim/cycle_check.hpp"

#include "observe/wait_graph.hpp"

namespace rouse::detail {

CycleCheck::Found CycleCheck::find_overdue(std::span<SimTask* const> tasks, const TaskHeader& root) {
  const auto [found, cost] = search(tasks, &root, steps_of_grace);
  last_search_ = steps_;
  last_cost_ = cost;
  credit_ -= cost;
  return found;
}

CycleCheck::Search CycleCheck::search(std::span<SimTask* const> tasks, const TaskHeader* root,
                                      std::int64_t grace) const {
  // Nothing else runs meanwhile, so a task needs no `begin_inspection`.
  BareWaitGraph graph;
  for (const SimTask* task : tasks) {
    const TaskHeader& header = *task->header;
    if (header.state.is_running() || header.state.is_complete()) {
      graph.add_task(&header, WaitGraph::State::uninspected);
    } else {
      header.describe(graph);
      graph.add_task(&header, WaitGraph::state_of(header));
    }
  }
  graph.connect();

  const WaitGraph::Tasks stuck = graph.stuck_tasks();
  for (std::size_t number = 0; number < tasks.size(); ++number) {
    std::optional<std::int64_t>& since = tasks[number]->stuck_since_step;
    since = stuck[number] ? std::optional(since.value_or(steps_)) : std::nullopt;
    if (since && tasks[number]->header == root) grace = 0;
  }

  Search result{.found = {}, .cost = least_cost + static_cast<std::int64_t>(graph.cost())};
  for (const WaitGraph::Cycle& cycle : graph.deadlocks(stuck)) {
    bool is_overdue = true;
    Clock::duration formed_at = {};
    for (const WaitGraph::Edge& edge : cycle.edges) {
      const SimTask& member = *tasks[edge.target];
      is_overdue = is_overdue && steps_ - member.stuck_since_step.value_or(steps_) >= grace;
      formed_at = std::max(formed_at, member.polled_at);
    }
    if (is_overdue) result.found = std::min(formed_at, result.found.value_or(formed_at));
  }
  return result;
}

}  // namespace rouse::detail
