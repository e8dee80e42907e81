#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <unordered_map>
#include <vector>

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/runtime/blocking.hpp>
#include <rouse/sim/simulate.hpp>

#include "sim/chooser.hpp"
#include "sim/network.hpp"
#include "sim/timeline.hpp"

namespace rouse::detail {

/// A scheduler on one thread. It uses the runtime's task cells and state word, so futures cannot tell the difference.
class Simulation final : public Scheduler, public BlockingQueue, public std::enable_shared_from_this<Simulation> {
  RandomGenerator random_;

 public:
  Simulation(std::uint64_t own_seed, const SimOptions& options, CancelPlan* cancel_plan);

  /// What the thread's record is while it runs.
  ThreadContext surroundings() noexcept;
  /// Returns once `root` and all other tasks are complete.
  void run(TaskHeader& root);
  void end() noexcept;
  std::uint64_t steps() const noexcept { return steps_; }
  /// For a handler of `std::bad_alloc` in code that cannot throw. The current simulation, if any, drains and throws it.
  static void fail_for_memory() noexcept;

  void start(TaskHeader& task) noexcept override;
  void schedule(TaskHeader& task) noexcept override;
  std::shared_ptr<Scheduler> lease() override { return shared_from_this(); }
  std::shared_ptr<BlockingQueue> blocking_queue() noexcept override { return shared_from_this(); }
  std::size_t parallelism() const noexcept override;

  void push(const std::shared_ptr<BlockingJob>& job) override;
  bool remove(BlockingJob& job) noexcept override { return std::exchange(job.while_queued, nullptr) != nullptr; }

  const std::uint64_t seed;
  CancelPlan* const plan;
  Timeline timeline;

 private:
  /// It also returns when it is stuck, or stays out of memory, which are failures.
  template <class Done>
  void run_until(Done is_done);
  /// False if it is stuck.
  bool advance();
  void step();
  void poll(SimTask& simulated);
  /// If it throws, nothing has changed.
  void admit_task(TaskHeader& task);
  /// Needs the strays' lock.
  void add_stray(TaskHeader& task) noexcept;
  void retire(SimTask& task);
  /// Takes the tasks that other threads have started or woken, and those that there was no memory for.
  void take_strays();
  void fail(std::exception_ptr failure) noexcept;
  Dump dump();

  const std::uint64_t max_steps_;
  const bool spurious_polls_;
  Chooser chooser_;
  SimNetwork network_;

  std::unordered_map<const TaskHeader*, SimTask> tasks_;  ///< Never iterated: addresses differ between runs.
  std::vector<SimTask*> live_;
  std::uint32_t serials_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t step_limit_ = 0;
  Drift drift_;  ///< Since all tasks last waited.
  /// The handler shares it, and may outlive this.
  const std::shared_ptr<std::exception_ptr> failure_;

  SpinLock strays_lock_;
  List<RegistryLink> strays_;  ///< A simulation has no registry, so its tasks' links are free.
  bool met_another_thread_ = false;
  bool has_ended_ = false;

  // For one that has ended with tasks left.
  std::shared_ptr<Simulation> left_behind_;
  Simulation* earlier_left_behind_ = nullptr;
};

}  // namespace rouse::detail
