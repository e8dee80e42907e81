#include <rouse/sim/simulate.hpp>

#include <cstdio>

#include <rouse/core/block_on.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/observe/formats.hpp>

#include "sim/options.hpp"
#include "sim/record/report.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace detail {

SimulationRun::SimulationRun(std::uint64_t seed, const SimOptions& options, CancelPlan* plan)
    : timeline_(options.timeline) {
  refuse_to_block_a_worker("rouse::simulate()", "call it from the test's own thread");
  check_sim_options(options);
  simulation_ = std::make_shared<Simulation>(seed, options, plan);
  outer_ = std::exchange(thread_context(), simulation_->make_thread_context());
}

SimulationRun::~SimulationRun() {
  ROUSE_ASSERT(thread_context().services.simulation == simulation_.get(),
               "a simulation ends on the thread that runs it");
  simulation_->end();
  thread_context() = outer_;
}

Scheduler& SimulationRun::scheduler() const noexcept { return simulation_->test_process(); }

void SimulationRun::run_root(TaskHeader& root) {
  try {
    simulation_->run(root);
  } catch (...) {
    hand_over_timeline(true);
    throw;
  }
  hand_over_timeline(root.has_failed());
}

// Only the runs of `explore` have a plan, and it saves the timeline of the run that failed.
void SimulationRun::hand_over_timeline(bool has_failed) const {
  if (timeline_) *timeline_ = simulation_->recorder.timeline();
  if (simulation_->plan != nullptr || !wants_timeline_saved()) return;
  std::fprintf(stderr, "rouse: %s\n", save_timeline(simulation_->recorder.timeline(), has_failed).c_str());
}

}  // namespace detail

Stuck::Stuck(const std::string& cause, Dump tasks)
    : runtime_error(cause + ". There " + (tasks.tasks == 1 ? "is " : "are ") + to_string(tasks)),
      dump_(std::make_shared<const Dump>(std::move(tasks))) {}

std::optional<std::uint64_t> simulation_seed() noexcept {
  const detail::Simulation* running = detail::thread_context().services.simulation;
  return running ? std::optional(running->seed) : std::nullopt;
}

}  // namespace rouse
