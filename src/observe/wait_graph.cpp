#include "observe/wait_graph.hpp"

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace rouse::detail {
namespace {

constexpr std::size_t no_node = std::numeric_limits<std::size_t>::max();

/// For each task, the tasks that it leads to.
using Neighbours = std::vector<std::vector<std::size_t>>;

/// Calls `reach(to)` for each neighbour of each task in `unvisited`, and goes on from a neighbour if that is true.
template <class Reach>
void spread(std::vector<std::size_t> unvisited, const Neighbours& neighbours, Reach reach) {
  while (!unvisited.empty()) {
    const std::size_t from = unvisited.back();
    unvisited.pop_back();
    for (const std::size_t to : neighbours[from]) {
      if (reach(to)) unvisited.push_back(to);
    }
  }
}

/// Adds to `tasks` every task that they lead to.
void add_reachable(std::vector<bool>& tasks, const Neighbours& neighbours) {
  std::vector<std::size_t> first;
  for (std::size_t task = 0; task < tasks.size(); ++task) {
    if (tasks[task]) first.push_back(task);
  }
  spread(std::move(first), neighbours, [&](std::size_t task) { return !tasks[task] && (tasks[task] = true); });
}

}  // namespace

WaitGraph::State WaitGraph::state_of(const TaskHeader& task, bool is_woken) noexcept {
  if (!is_woken && !task.state.is_notified()) return State::waiting;
  return task.state.is_cancelled() ? State::cancelling : State::queued;
}

void WaitGraph::frame(std::string_view, std::source_location line) { level().at = line; }

void WaitGraph::waits_for(std::string_view) { level().has_wait = next_.has_open_wait = true; }

void WaitGraph::waits_on(std::string_view what, const Awaited& awaited) {
  level().has_wait = true;
  if (awaited.is_held || awaited.task != nullptr || awaited.scope != nullptr) {
    waits_.push_back({nodes_.size(), what, awaited, level().at, level().may_give_up});
  } else {
    next_.has_open_wait = true;
  }
}

void WaitGraph::enter_branch() {
  ++branches_;
  level().has_wait = true;
  inner_levels_.push_back({.at = level().at, .may_give_up = level().may_give_up});
}

// A future that does not describe itself may wait for anything.
void WaitGraph::leave_branch() {
  if (inner_levels_.empty()) return;
  if (!level().has_wait) next_.has_open_wait = true;
  inner_levels_.pop_back();
}

void WaitGraph::owns_frame(const void* frame) { frames_.emplace_back(frame, nodes_.size()); }

void WaitGraph::owns_scope(const void* scope) { scopes_.push_back({scope, nodes_.size(), level().may_give_up}); }

void WaitGraph::is_child_of(const void* scope) { next_.parent_scope = scope; }

void WaitGraph::may_give_up() { level().may_give_up = true; }

void WaitGraph::add_task(const TaskHeader* task, State state) {
  while (!inner_levels_.empty()) WaitGraph::leave_branch();
  if (!std::exchange(outermost_, {}).has_wait) next_.has_open_wait = true;
  next_.task = task;
  next_.state = state;
  nodes_.push_back(std::exchange(next_, {}));
}

/// The tasks behind the addresses that some wait names. A million tasks that wait for timers add nothing to these maps.
struct WaitGraph::Targets {
  std::unordered_map<const void*, std::size_t> frames;
  std::unordered_map<const Wakeable*, std::size_t> tasks;
  std::unordered_map<const void*, std::vector<std::size_t>> children;
};

WaitGraph::Targets WaitGraph::find_targets() const {
  Targets targets;
  auto& [frames, tasks, children] = targets;
  for (const Wait& wait : waits_) {
    frames[wait.awaited.holder.frame] = no_node;
    tasks[wait.awaited.holder.task] = tasks[wait.awaited.task] = no_node;
    if (wait.awaited.scope) children.try_emplace(wait.awaited.scope);
  }
  for (const auto& [frame, task] : frames_) {
    if (const auto found = frames.find(frame); found != frames.end()) found->second = task;
  }
  for (std::size_t task = 0; task < nodes_.size(); ++task) {
    const Node& node = nodes_[task];
    if (const auto found = tasks.find(node.task); node.task != nullptr && found != tasks.end()) found->second = task;
    if (const auto found = children.find(node.parent_scope); found != children.end()) found->second.push_back(task);
  }
  return targets;
}

void WaitGraph::connect() {
  if (waits_.empty()) return;
  Targets targets = find_targets();
  const auto holder_of = [&](LockHolder holder) {
    if (holder.frame == nullptr || targets.frames[holder.frame] != no_node) return targets.frames[holder.frame];
    const std::size_t task = targets.tasks[holder.task];
    return task != no_node && nodes_[task].state == State::uninspected ? task : no_node;
  };
  for (std::size_t wait = 0; wait < waits_.size(); ++wait) {
    const Awaited& awaited = waits_[wait].awaited;
    if (awaited.scope) {
      // The first wait for a scope takes its children, or many waits for `idle` would make a square of edges.
      for (const std::size_t child : std::exchange(targets.children[awaited.scope], {}))
        edges_.push_back({wait, child});
    } else if (const std::size_t target = awaited.task ? targets.tasks[awaited.task] : holder_of(awaited.holder);
               target != no_node) {
      edges_.push_back({wait, target});
    }
  }
}

// Cancelling a task cancels the tasks that it awaits and the children of its scopes, but not the holders of locks.
WaitGraph::Tasks WaitGraph::cancellable_tasks() const {
  Tasks cancellable(nodes_.size());
  Neighbours cancels(nodes_.size());
  const auto add = [&](std::size_t parent, std::size_t child, bool may_give_up) {
    cancels[parent].push_back(child);
    if (may_give_up || nodes_[parent].state == State::cancelling) cancellable[child] = true;
  };
  for (const auto& [wait, target] : edges_) {
    if (!waits_[wait].awaited.is_held) add(waits_[wait].task, target, waits_[wait].may_give_up);
  }
  std::unordered_map<const void*, const OwnedScope*> owners;
  for (const OwnedScope& owned : scopes_) owners[owned.scope] = &owned;
  for (std::size_t task = 0; task < nodes_.size(); ++task) {
    if (nodes_[task].parent_scope == nullptr) continue;
    const auto found = owners.find(nodes_[task].parent_scope);
    // The owner of the scope is in the middle of a poll, so it may have a timeout that the graph cannot see.
    if (found == owners.end()) cancellable[task] = true;
    if (found != owners.end()) add(found->second->task, task, found->second->may_give_up);
  }
  add_reachable(cancellable, cancels);
  return cancellable;
}

WaitGraph::Tasks WaitGraph::stuck_tasks() const {
  if (edges_.empty()) return Tasks(nodes_.size());
  Tasks may_go_on = cancellable_tasks();
  for (std::size_t task = 0; task < nodes_.size(); ++task) {
    if (nodes_[task].state != State::waiting || nodes_[task].has_open_wait) may_go_on[task] = true;
  }
  std::vector<bool> has_edge(waits_.size());
  Neighbours waiters(nodes_.size());
  for (const auto& [wait, target] : edges_) {
    has_edge[wait] = true;
    waiters[target].push_back(waits_[wait].task);
  }
  for (std::size_t wait = 0; wait < waits_.size(); ++wait) {
    if (!has_edge[wait] || waits_[wait].may_give_up) may_go_on[waits_[wait].task] = true;
  }
  add_reachable(may_go_on, waiters);
  may_go_on.flip();
  return may_go_on;
}

// This removes the tasks that lead to no cycle. Each task that is left then has an edge to another, so a walk along
// those edges must come round.
void WaitGraph::add_cycles(const Tasks& among, bool is_deadlock, std::vector<Cycle>& cycles) const {
  if (edges_.empty() || std::ranges::find(among, true) == among.end()) return;
  const auto counts = [&](const Edge& edge) {
    const std::size_t task = waits_[edge.wait].task;
    // One branch of a task may wait for a lock that another branch is about to release.
    return among[task] && among[edge.target] && (task != edge.target || !nodes_[task].has_open_wait);
  };
  std::vector<std::size_t> edges_left(nodes_.size());
  Neighbours waiters(nodes_.size());
  for (const Edge& edge : edges_) {
    if (!counts(edge)) continue;
    ++edges_left[waits_[edge.wait].task];
    waiters[edge.target].push_back(waits_[edge.wait].task);
  }
  std::vector<std::size_t> dead_ends;
  for (std::size_t task = 0; task < nodes_.size(); ++task) {
    if (edges_left[task] == 0) dead_ends.push_back(task);
  }
  spread(std::move(dead_ends), waiters, [&](std::size_t task) { return --edges_left[task] == 0; });

  std::vector<const Edge*> next(nodes_.size());
  for (const Edge& edge : edges_) {
    if (counts(edge) && edges_left[edge.target] > 0) next[waits_[edge.wait].task] = &edge;
  }
  std::vector<std::size_t> reached_from(nodes_.size(), no_node);
  for (std::size_t start = 0; start < nodes_.size(); ++start) {
    std::size_t task = start;
    for (; next[task] != nullptr && reached_from[task] == no_node; task = next[task]->target)
      reached_from[task] = start;
    if (reached_from[task] != start) continue;
    Cycle& cycle = cycles.emplace_back(Cycle{{*next[task]}, is_deadlock});
    while (cycle.edges.back().target != task) cycle.edges.push_back(*next[cycle.edges.back().target]);
  }
}

std::vector<WaitGraph::Cycle> WaitGraph::deadlocks(const Tasks& stuck) const {
  std::vector<Cycle> found;
  add_cycles(stuck, true, found);
  return found;
}

std::vector<WaitGraph::Cycle> WaitGraph::cycles() const {
  Tasks tasks = stuck_tasks();
  std::vector<Cycle> found = deadlocks(tasks);
  for (std::size_t task = 0; task < nodes_.size(); ++task)
    tasks[task] = !tasks[task] && nodes_[task].state == State::waiting;
  add_cycles(tasks, false, found);
  return found;
}

}  // namespace rouse::detail
