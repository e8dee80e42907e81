#include "sim/run_queue.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

namespace rouse::detail {
namespace {

/// The seed picks the longest gap between two priority drops. The gap is one of `drop_gap_sizes` powers of two, from 8
/// to 2048 steps.
constexpr std::uint64_t shortest_drop_gap = 8;
constexpr std::uint64_t drop_gap_sizes = 9;
/// A task that yields this many times in a row is taken to be waiting for a task of lower priority.
constexpr unsigned yields_before_drop = 512;

bool has_lower_priority(const SimTask* a, const SimTask* b) noexcept { return a->priority < b->priority; }

}  // namespace

SimRunQueue::SimRunQueue(Strategy strategy, RandomGenerator random) noexcept
    : random_(random),
      has_priorities_(strategy == Strategy::mixed ? random_.one_in(2) : strategy == Strategy::pct),
      longest_gap_(shortest_drop_gap << random_.below(drop_gap_sizes)) {
  plan_next_drop();
}

void SimRunQueue::plan_next_drop() noexcept { steps_until_drop_ = 1 + random_.below(longest_gap_); }

void SimRunQueue::assign_priority(SimTask& task) noexcept {
  task.priority = static_cast<std::int64_t>(random_.bits() >> 1);
}

void SimRunQueue::push(SimTask& task) noexcept {
  ROUSE_ASSERT(runnable_.size() < runnable_.capacity(),
               "room is reserved for every live task, and none is queued twice");
  runnable_.push_back(&task);
  if (has_priorities_) std::ranges::push_heap(runnable_, has_lower_priority);
}

SimTask& SimRunQueue::pop() noexcept {
  ROUSE_ASSERT(!runnable_.empty(), "a simulation takes a step only while a task is runnable");
  if (has_priorities_) {
    std::ranges::pop_heap(runnable_, has_lower_priority);
  } else {
    std::swap(runnable_[random_.below(runnable_.size())], runnable_.back());
  }
  SimTask& next = *runnable_.back();
  runnable_.pop_back();
  return next;
}

void SimRunQueue::note_poll(SimTask& task, bool has_ended) noexcept {
  const bool is_planned = --steps_until_drop_ == 0;
  if (is_planned) plan_next_drop();
  if (is_planned || task.yields.steps >= yields_before_drop) task.priority = --lowest_priority_;
  // Dropping a task that has ended changes nothing, so a random runnable task gets a new priority instead. Otherwise a
  // chain of short tasks, each spawned by the previous one, would keep a dropped task waiting for ever.
  if (is_planned && has_ended && has_priorities_ && !runnable_.empty()) {
    // The standard library can take only the top out of a heap, so the task is raised to the top first.
    const auto picked = runnable_.begin() + static_cast<std::ptrdiff_t>(random_.below(runnable_.size()));
    (*picked)->priority = std::numeric_limits<std::int64_t>::max();
    std::push_heap(runnable_.begin(), picked + 1, has_lower_priority);
    SimTask& raised = pop();
    assign_priority(raised);
    push(raised);
  }
}

}  // namespace rouse::detail
