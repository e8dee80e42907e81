#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <rouse/detail/task/task_header.hpp>
#include <rouse/sim/simulate.hpp>

#include "sim/dice.hpp"

namespace rouse::detail {

/// Counts steps in a row, and says how much time each takes.
struct Drift {
  struct Rate {
    std::uint64_t free_steps;
    std::int64_t steps_to_grow;  ///< By a factor of e.
  };

  Duration step(Rate rate) noexcept {
    if (++steps <= rate.free_steps) return Clock::duration();
    const Clock::duration length = std::chrono::microseconds(1) + elapsed / rate.steps_to_grow;
    elapsed = std::min<Clock::duration>(elapsed + length, std::chrono::days(1));
    return length;
  }

  std::uint64_t steps = 0;
  Clock::duration elapsed = {};
};

/// What a simulation keeps about a task.
struct SimTask {
  TaskHeader* header = nullptr;
  std::size_t place = 0;  ///< Among the live tasks.
  std::int64_t priority = 0;
  Drift yields = {};  ///< Since it last waited.
};

/// Holds the runnable tasks, and picks the next.
///
/// PCT is from Burckhardt and others, "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (2010):
/// the task of the highest priority runs, and at a few random steps the running one drops to the lowest. The paper
/// knows the length of the run. Here the seed guesses it, so that a seed alone replays, and the drops go on past that
/// guess, so that no task starves.
class Chooser {
 public:
  Chooser(Strategy strategy, Dice dice) noexcept;

  void welcome(SimTask& task) noexcept;
  /// Makes room for that many runnable tasks, so that a wake allocates nothing.
  void reserve(std::size_t tasks) { runnable_.reserve(tasks); }
  void push(SimTask& task) noexcept;
  bool is_empty() const noexcept { return runnable_.empty(); }
  SimTask& pop() noexcept;
  /// For the task that was popped last, before it is pushed again.
  void note_poll(SimTask& task, bool has_ended) noexcept;

 private:
  void plan_next_drop() noexcept;

  Dice dice_;
  bool has_priorities_;
  std::uint64_t longest_gap_;
  std::uint64_t steps_until_drop_ = 0;
  std::int64_t lowest_priority_ = 0;
  std::vector<SimTask*> runnable_;  ///< With priorities, a heap.
};

}  // namespace rouse::detail
