#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <rouse/sim/simulate.hpp>

#include "sim/random_generator.hpp"
#include "sim/task.hpp"

namespace rouse::detail {

/// A simulation's run queue, which holds the runnable tasks and picks the next task to poll.
///
/// PCT is from Burckhardt and others, "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (2010):
/// the task of the highest priority runs, and at a few random steps the running task drops to the lowest priority. The
/// paper assumes that the length of the run is known. Here the seed picks a guess at the length, so that the seed alone
/// replays a run. The drops go on past that guess, so that no task starves.
class SimRunQueue {
 public:
  SimRunQueue(Strategy strategy, RandomGenerator random) noexcept;

  /// Gives the task a random priority.
  void assign_priority(SimTask& task) noexcept;
  /// Makes room for `tasks` runnable tasks, so that a wake allocates nothing.
  void reserve(std::size_t tasks) { runnable_.reserve(tasks); }
  void push(SimTask& task) noexcept;
  bool is_empty() const noexcept { return runnable_.empty(); }
  SimTask& pop() noexcept;
  /// Counts a poll of the task that was popped last, and may drop its priority. Call this before the task is pushed
  /// again.
  void note_poll(SimTask& task, bool has_ended) noexcept;

 private:
  void plan_next_drop() noexcept;

  RandomGenerator random_;
  bool has_priorities_;
  std::uint64_t longest_gap_;
  std::uint64_t steps_until_drop_ = 0;
  std::int64_t lowest_priority_ = 0;
  std::vector<SimTask*> runnable_;  ///< A heap by priority under PCT, and otherwise in no order.
};

}  // namespace rouse::detail
