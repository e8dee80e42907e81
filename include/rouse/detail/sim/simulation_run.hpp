#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse {
struct SimOptions;
struct Timeline;
}  // namespace rouse

namespace rouse::detail {

/// Counts the points at which the future under test could be cancelled, and says at which of them to cancel it.
struct CancelPlan {
  /// Counts one more point, and returns true if it is the chosen point.
  bool pass_point() noexcept { return ++points == chosen; }

  std::uint64_t chosen = 0;        ///< Points are numbered from 1, so 0 means that the future is never cancelled.
  std::uint64_t points = 0;        ///< How many points the run has passed.
  bool has_marked_future = false;  ///< An `under_test` has been polled.
};

/// The calling thread runs a simulation for as long as this object lives.
class SimulationRun {
 public:
  SimulationRun(std::uint64_t seed, const SimOptions& options, CancelPlan* plan = nullptr);
  SimulationRun(const SimulationRun&) = delete;
  SimulationRun& operator=(const SimulationRun&) = delete;
  ~SimulationRun();

  /// Runs `work` to its end, and drains the tasks that are left.
  template <Work W>
  WorkOutput<W> run(W&& work, std::source_location place) {
    auto* task = new TaskCell<BorrowingFutureOf<W>>(scheduler(), place, std::forward<W>(work));
    JoinHandle<WorkOutput<W>> handle(*task);
    run_root(*task);
    return handle.take();
  }

  const std::shared_ptr<Simulation>& simulation() const noexcept { return simulation_; }

 private:
  Scheduler& scheduler() const noexcept;
  void run_root(TaskHeader& root);
  void hand_over_timeline(bool has_failed) const;

  std::shared_ptr<Simulation> simulation_;
  Timeline* timeline_;
  ThreadContext outer_;  ///< The thread context from before the simulation, which the destructor restores.
};

}  // namespace rouse::detail
