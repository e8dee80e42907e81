// One thread runs a simulation. Other threads may call only `start` and `schedule`, which fails the run.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/thread/executor.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/sim/simulate.hpp>

#include "fiber/spare_stacks.hpp"
#include "sim/address_map.hpp"
#include "sim/cycle_check.hpp"
#include "sim/event_queue.hpp"
#include "sim/host.hpp"
#include "sim/net/network.hpp"
#include "sim/record/recorder.hpp"
#include "sim/run_queue.hpp"

namespace rouse::detail {

/// Runs the tasks of all simulated processes on one thread. It uses the runtime's task cells and state word, so futures
/// cannot tell the difference.
class Simulation final : public Executor, public std::enable_shared_from_this<Simulation> {
 public:
  Simulation(std::uint64_t own_seed, const SimOptions& options, CancelPlan* cancel_plan);

  /// The context that the thread must have while the simulation runs.
  ThreadContext make_thread_context() noexcept;
  /// Returns once `root` and all other tasks are complete.
  void run(TaskHeader& root);
  void end() noexcept;
  std::uint64_t steps() const noexcept { return steps_; }
  /// Code that cannot throw calls this where it has caught `std::bad_alloc`. The current simulation, if there is one,
  /// then drains its tasks and throws that exception.
  static void fail_for_memory() noexcept;

  bool is_current() const noexcept { return thread_context().services.simulation == this; }
  bool is_shutting_down() const noexcept { return is_shutting_down_; }
  /// True if the run has failed and its hosts could not be drained. Their tasks are never polled again.
  bool has_given_up_on_hosts() const noexcept { return has_given_up_on_hosts_; }
  /// A pointer to a part of the simulation, which keeps all of it alive.
  template <class Part>
  std::shared_ptr<Part> share(Part& part) noexcept {
    return {shared_from_this(), &part};
  }

  SimProcess& test_process() noexcept { return hosts.front().process(); }
  SimHost& add_host(std::string name, const HostOptions& options);
  /// Cancels the tasks of the process, present and future. The run fails if some of them are in a deadlock.
  void stop(SimProcess& process) noexcept;
  /// Ends a pause.
  void resume(SimProcess& process) noexcept;

  /// Returns false, and does nothing, if the simulation has ended.
  bool start(TaskHeader& task) noexcept;
  void schedule(TaskHeader& task) noexcept;
  void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept override;
  void offer_preemption() noexcept override;

  RandomGenerator random;
  const std::uint64_t seed;
  CancelPlan* const plan;
  const ExceptionHandler exception_handler;
  Recorder recorder;
  EventQueue events;
  SimNetwork network;
  std::deque<SimHost> hosts;  ///< A host's place here is its index.
  bool has_cluster = false;
  std::function<void(const SimHost&)> on_output;  ///< The fault injector sets this, for `SimHost::note_output`.

 private:
  struct Runner;
  struct Wait;
  class WaitProxy;

  ThreadContext context_between_polls() noexcept;
  /// Does `advance`, or begins the shutdown once the root has ended or the run has failed. Returns false when the
  /// shutdown is over: no task is left, or else a failure is recorded, and the tasks are stuck or memory stays short.
  bool take_turn() noexcept;
  void begin_shutdown() noexcept;
  /// Lets the destructor of a `Cluster` go on, so that the test can end and throw. Returns false the second time.
  bool give_up_on_hosts() noexcept;
  /// Polls one task or moves the clock to the next timer. Returns false at a deadlock or a livelock.
  bool advance();
  void step();
  void poll(SimTask& simulated);
  void fail(std::exception_ptr failure) noexcept;
  /// Fails the run if `search()` finds a cycle, or throws.
  template <class Search>
  void report_cycle(Search search) noexcept;
  Dump dump();

  // `admission.cpp` has these, and `start` and `schedule`.

  /// If this throws, nothing has changed.
  void admit_task(TaskHeader& task);
  /// The caller holds `injection_lock_`.
  void inject(TaskHeader& task) noexcept;
  void retire(SimTask& task);
  /// Takes the tasks that other threads have started or woken, and those that there was no memory for.
  void take_injected();

  // `waiting.cpp` has these, and `wait_in_place` and `offer_preemption`.

  /// Lets the other tasks run until the wait is woken.
  void park(Wait& wait) noexcept;
  void start_spare_stack() noexcept;
  void resume_due_wait() noexcept;
  [[noreturn]] void abort_stuck_wait() noexcept;
  std::string text_of_stuck_wait();

  const std::uint64_t max_steps_;
  const bool spurious_polls_;
  const bool report_cycles_;
  const bool preempt_at_notify_wait_;
  SimRunQueue run_queue_;
  CycleCheck cycle_check_;

  AddressMap<TaskHeader, SimTask> tasks_;
  std::vector<SimTask*> live_;
  std::uint32_t serials_ = 0;
  std::uint64_t steps_ = 0;
  std::uint64_t step_limit_;
  StepTime step_time_;  ///< Counts the steps since every task last had to wait.
  /// The first failure. The exception handler shares this pointer, and may outlive the simulation.
  const std::shared_ptr<std::exception_ptr> failure_;
  unsigned allocation_failures_in_a_row_ = 0;
  TaskHeader* root_ = nullptr;
  bool root_failed_first_ = false;
  bool is_shutting_down_ = false;
  bool has_given_up_on_hosts_ = false;

  SpareStacks stacks_;
  Wait* due_ = nullptr;  ///< A parked wait that the latest turn has woken. It goes on before the next turn.
  bool is_own_stack_parked_ = false;

  SpinLock injection_lock_;
  List<RegistryLink> injected_;             ///< A simulation has no registry, so its tasks' links are free.
  std::atomic<bool> has_injected_ = false;  ///< Spares each step the lock.
  bool met_another_thread_ = false;
  bool has_ended_ = false;

  // These keep a simulation alive and reachable if it has ended with tasks left.
  std::shared_ptr<Simulation> left_behind_;
  Simulation* earlier_left_behind_ = nullptr;
};

}  // namespace rouse::detail
