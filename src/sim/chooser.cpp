#include "sim/chooser.hpp"

#include <algorithm>
#include <utility>

namespace rouse::detail {
namespace {

/// The longest gap between two drops is a power of two from the first, in this many sizes: from 8 to 2048 steps.
constexpr std::uint64_t shortest_drop_gap = 8;
constexpr std::uint64_t drop_gap_sizes = 9;
/// A task that yields this often is taken to be waiting for one of lower priority.
constexpr unsigned yields_before_drop = 512;

bool has_lower_priority(const SimTask* a, const SimTask* b) noexcept { return a->priority < b->priority; }

}  // namespace

Chooser::Chooser(Strategy strategy, Dice dice) noexcept
    : dice_(dice),
      has_priorities_(strategy == Strategy::mixed ? dice_.one_in(2) : strategy == Strategy::pct),
      longest_gap_(shortest_drop_gap << dice_.below(drop_gap_sizes)) {
  plan_next_drop();
}

void Chooser::plan_next_drop() noexcept { steps_until_drop_ = 1 + dice_.below(longest_gap_); }

void Chooser::welcome(SimTask& task) noexcept { task.priority = static_cast<std::int64_t>(dice_.bits() >> 1); }

void Chooser::push(SimTask& task) noexcept {
  runnable_.push_back(&task);
  if (has_priorities_) std::ranges::push_heap(runnable_, has_lower_priority);
}

SimTask& Chooser::pop() noexcept {
  if (has_priorities_) {
    std::ranges::pop_heap(runnable_, has_lower_priority);
  } else {
    std::swap(runnable_[dice_.below(runnable_.size())], runnable_.back());
  }
  SimTask& next = *runnable_.back();
  runnable_.pop_back();
  return next;
}

void Chooser::note_poll(SimTask& task, bool has_ended) noexcept {
  const bool is_planned = --steps_until_drop_ == 0;
  if (is_planned) plan_next_drop();
  if (is_planned || task.yields.steps >= yields_before_drop) task.priority = --lowest_priority_;
  // Or a chain of short tasks, each spawned by the last, would keep a dropped one waiting for ever.
  if (is_planned && has_ended && has_priorities_ && !runnable_.empty()) {
    welcome(*runnable_[dice_.below(runnable_.size())]);
    std::ranges::make_heap(runnable_, has_lower_priority);
  }
}

}  // namespace rouse::detail
