#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <rouse/detail/task/task_header.hpp>
#include <rouse/sim/simulate.hpp>

#include "sim/random_generator.hpp"

namespace rouse::detail {

/// Makes virtual time pass while tasks run without ever waiting, so that a loop which yields until a timer fires comes
/// to an end. The first steps in a row take no time, and later steps take longer and longer.
struct Drift {
  struct Rate {
    std::uint64_t free_steps;    ///< How many steps in a row take no time.
    std::int64_t steps_to_grow;  ///< Later steps grow longer by a factor of e in this many steps.
  };

  /// Counts one more step in a row, and returns how much virtual time the step takes.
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
  std::size_t place = 0;  ///< The task's index in the simulation's list of live tasks.
  std::int64_t priority = 0;
  Drift yields = {};            ///< Counts the task's polls since it last waited.
  bool waits_for_lock = false;  ///< The task's latest poll had to wait for a lock.
  Clock::duration polled_at = {};
  std::optional<std::int64_t> stuck_since_step = {};  ///< Each search since this step has found it behind a deadlock.
};

/// A simulation's run queue, which holds the runnable tasks and picks the next task to poll.
///
/// PCT is from Burckhardt and others, "A Randomized Scheduler with Probabilistic Guarantees of Finding Bugs" (2010):
/// the task of the highest priority runs, and at a few random steps the running task drops to the lowest priority. The
/// paper assumes that the length of the run is known. Here the seed picks a guess at the length, so that the seed alone
/// replays a run. The drops go on past that guess, so that no task starves.
class Chooser {
 public:
  Chooser(Strategy strategy, RandomGenerator random) noexcept;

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
