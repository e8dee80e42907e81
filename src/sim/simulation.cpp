#include "sim/simulation.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <limits>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include <rouse/detail/flow/fork.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "observe/dump_builder.hpp"
#include "observe/short_names.hpp"
#include "task/run_task.hpp"

namespace rouse::detail {
namespace {

/// On real workers another task may run between any two awaits. Here a task gives way only when its poll has used
/// its budget, so the seed picks one of these budgets for each poll.
constexpr std::array simulated_budgets{0, 0, 1, 1, 1, 2, 4, poll_budget};
/// With `spurious_polls`, one step in this many wakes a task for no reason.
constexpr std::uint64_t steps_for_a_spurious_poll = 8;
/// Half of the polls make tasks of their forks, while there are fewer tasks than this.
constexpr std::size_t most_tasks_for_forks = 256;
/// Steps take no time, but a task may yield in a loop until a timer fires, or several may keep waking each other. So
/// after `free_steps` in a row each step moves the clock, and by more as the steps go on. One rate counts the steps of
/// a single task, and the other counts those of all tasks.
constexpr StepTime::Rate step_rate_of_a_task{.free_steps = 10'000, .steps_to_grow = 8192};
constexpr StepTime::Rate step_rate_of_all{.free_steps = 100'000, .steps_to_grow = 1 << 20};
/// The drain at the end of a run may take this many steps, even if `max_steps` is lower.
constexpr std::uint64_t least_steps_for_drain = 1'000'000;

/// Null for a handler of the user's.
std::shared_ptr<std::exception_ptr> failure_kept_by(const ExceptionHandler& handler) noexcept;

/// The default exception handler. It keeps the first exception that comes while its simulation runs, and prints others.
struct KeepFirstFailure {
  void operator()(const UnhandledException& unhandled) const {
    const Simulation* running = thread_context().services.simulation;
    if (running == nullptr || failure_kept_by(running->exception_handler) != failure || *failure) {
      return print_unhandled_exception(unhandled);
    }
    *failure = unhandled.exception;
  }

  std::shared_ptr<std::exception_ptr> failure = std::make_shared<std::exception_ptr>();
};

std::shared_ptr<std::exception_ptr> failure_kept_by(const ExceptionHandler& handler) noexcept {
  const auto* keeper = handler.target<KeepFirstFailure>();
  return keeper ? keeper->failure : nullptr;
}

/// These two coroutines come before each test and each host's program, and tell the reader of a dump nothing.
bool only_calls_user_code(const StackEntry& entry) {
  const std::string name = short_function_name(entry.text);
  return name == "rouse::detail::run_test" || name == "rouse::detail::SimHost::run_program";
}

}  // namespace

Simulation::Simulation(std::uint64_t own_seed, const SimOptions& options, CancelPlan* cancel_plan)
    : random(own_seed),
      seed(own_seed),
      plan(cancel_plan),
      exception_handler(options.on_unhandled_exception ? options.on_unhandled_exception : KeepFirstFailure()),
      recorder(*this),
      events(RandomGenerator(random.bits())),
      network(*this, options.network, RandomGenerator(random.bits())),
      max_steps_(options.max_steps),
      spurious_polls_(options.spurious_polls),
      report_cycles_(options.report_cycles),
      preempt_at_notify_wait_(options.preempt_at_notify_wait),
      run_queue_(options.strategy, RandomGenerator(random.bits())),
      step_limit_(options.max_steps),
      failure_(options.on_unhandled_exception ? std::make_shared<std::exception_ptr>()
                                              : failure_kept_by(exception_handler)) {
  network.add_host(add_host("test", {}));
}

SimHost& Simulation::add_host(std::string name, const HostOptions& options) {
  constexpr std::size_t most_hosts = std::numeric_limits<HostIndex>::max();
  if (hosts.size() == most_hosts) throw UsageError("a simulation has at most " + std::to_string(most_hosts) + " hosts");
  return hosts.emplace_back(*this, static_cast<HostIndex>(hosts.size()), std::move(name), options);
}

ThreadContext Simulation::make_thread_context() noexcept {
  ThreadContext context = context_between_polls();
  context.services.random_state = random.bits();
  return context;
}

ThreadContext Simulation::context_between_polls() noexcept {
  return {.services = {.scheduler = &test_process(),
                       .executor = this,
                       .simulation = this,
                       .timers = &EventQueue::timers(),
                       .network = &network,
                       .system = &test_process()}};
}

void Simulation::run(TaskHeader& root) {
  root_ = &root;
  test_process().start(root);
  while (take_turn()) {
    if (due_) resume_due_wait();
  }

  if (!*failure_) return;
  if (!root_failed_first_) std::rethrow_exception(*failure_);
  print_unhandled_exception({.exception = *failure_, .task_name = {}, .spawned_at = root.spawned_at});
}

bool Simulation::take_turn() noexcept {
  try {
    take_injected();
    const bool is_done = is_shutting_down_ ? live_.empty() : *failure_ || (root_ && root_->state.is_complete());
    if (!is_done && advance()) {
      allocation_failures_in_a_row_ = 0;
      return true;
    }
  } catch (const std::bad_alloc&) {
    fail(std::current_exception());
    if (++allocation_failures_in_a_row_ < 2) return true;
  }
  if (is_shutting_down_) return give_up_on_hosts();
  begin_shutdown();
  return true;
}

void Simulation::begin_shutdown() noexcept {
  root_failed_first_ = !*failure_ && root_->has_failed();
  is_shutting_down_ = true;
  recorder.freeze();
  for (SimHost& host : hosts) stop(host.process());
  step_limit_ = steps_ + std::max(max_steps_, least_steps_for_drain);
  allocation_failures_in_a_row_ = 0;
}

bool Simulation::give_up_on_hosts() noexcept {
  if (!has_cluster || live_.empty() || std::exchange(has_given_up_on_hosts_, true)) return false;
  for (SimHost& host : hosts) {
    for (SimProcess& process : host.processes) process.is_paused = !host.is_test();
    host.changed.notify_all();
  }
  step_limit_ = steps_ + least_steps_for_drain;
  return true;
}

template <class Search>
void Simulation::report_cycle(Search search) noexcept {
  if (!report_cycles_ || *failure_) return;
  try {
    const CycleCheck::Found formed_at = search();
    if (!formed_at) return;
    const std::string time = std::to_string(std::chrono::duration<double>(*formed_at).count());
    fail(std::make_exception_ptr(
        Deadlock("deadlock: tasks wait for each other in a cycle, which formed at " + time + " s", dump())));
  } catch (...) {
    fail(std::current_exception());
  }
}

void Simulation::stop(SimProcess& process) noexcept {
  if (!process.begin_cancelling()) return;
  report_cycle([&] {
    std::vector<SimTask*> own;
    std::ranges::copy_if(live_, std::back_inserter(own),
                         [&](const SimTask* task) { return &SimProcess::of(*task->header) == &process; });
    return cycle_check_.find_any(own);
  });
  process.host.draining_tasks += process.live_tasks;
  resume(process);
  for (const SimTask* task : live_) {
    if (&SimProcess::of(*task->header) == &process && !task->header->exempt_from_shutdown) task->header->cancel();
  }
  process.host.changed.notify_all();
}

void Simulation::resume(SimProcess& process) noexcept {
  process.is_paused = false;
  for (SimTask* task : std::exchange(process.held, {})) run_queue_.push(*task);
}

bool Simulation::advance() {
  events.fire_due();
  if (run_queue_.is_empty()) {
    step_time_ = {};
    if (events.jump_to_next()) return true;
    fail(std::make_exception_ptr(Deadlock("deadlock: every task waits, and no timer is set", dump())));
    return false;
  }
  if (steps_ == step_limit_) {
    fail(std::make_exception_ptr(
        Livelock("livelock: no end after " + std::to_string(steps_) + " steps; max_steps sets the limit", dump())));
    return false;
  }
  step();
  // The end of a run cancels every task, and what that cannot end shows as tasks that all wait.
  if (!is_shutting_down_ && cycle_check_.wants_search())
    report_cycle([this] { return cycle_check_.find_overdue(live_, *root_); });
  return true;
}

void Simulation::step() {
  ++steps_;
  events.advance(step_time_.step(step_rate_of_all));
  if (spurious_polls_ && random.one_in(steps_for_a_spurious_poll)) {
    // To the check for cycles, a wake would look like the end of a deadlock.
    if (const SimTask& task = *live_[random.below(live_.size())]; !task.stuck_since_step) task.header->wake_by_ref();
  }
  SimTask& next = run_queue_.pop();
  SimProcess& process = SimProcess::of(*next.header);
  if (!process.is_paused) return poll(next);
  try {
    process.held.push_back(&next);
  } catch (const std::bad_alloc&) {
    run_queue_.push(next);
    throw;
  }
}

struct Simulation::Runner {
  bool poll(TaskHeader& task, Context& cx, bool cancelled) const noexcept {
    const bool has_ended = task.advance(cx, cancelled);
    simulation.recorder.end_step(simulated, has_ended);
    if (!cx.poll_state()->woke_self) simulated.yields = {};
    simulation.events.advance(simulated.yields.step(step_rate_of_a_task));
    simulation.run_queue_.note_poll(simulated, has_ended);
    const bool waits_for_lock = std::exchange(cx.poll_state()->waits_for_lock, false);
    simulation.cycle_check_.note_poll(simulated, waits_for_lock && !has_ended, simulation.events.elapsed());
    return has_ended;
  }
  void on_end(TaskHeader&, bool) const noexcept { simulation.retire(simulated); }
  static void on_pending(TaskHeader&, bool) noexcept {}
  /// A report of a livelock must be able to inspect the tasks that yield.
  static bool keeps_running_flag() noexcept { return false; }

  Simulation& simulation;
  SimTask& simulated;
};

void Simulation::poll(SimTask& simulated) {
  TaskHeader& task = *simulated.header;
  const bool cancelled = task.state.begin_poll() || SimProcess::of(task).cancels(task);
  const int budget = simulated_budgets[random.below(simulated_budgets.size())];
  ThreadContext& here = thread_context();
  const Override<Scheduler*> scheduler(here.services.scheduler, &SimProcess::of(task));
  const Override<SimulatedSystem*> system(here.services.system, &SimProcess::of(task));
  here.services.group = task.state.group();
  here.poll.branch_budget = budget;
  here.forks.depth = random.one_in(2) && live_.size() < most_tasks_for_forks ? most_nested_forks : 0;
  here.poll.shares_slice = here.forks.depth > 0;
  if (run_task(Runner{*this, simulated}, task, cancelled, budget) == RunResult::notified) run_queue_.push(simulated);
}

void Simulation::fail(std::exception_ptr failure) noexcept {
  if (!*failure_) *failure_ = std::move(failure);
}

void Simulation::fail_for_memory() noexcept {
  if (Simulation* running = thread_context().services.simulation) running->fail(std::current_exception());
}

Dump Simulation::dump() {
  DumpBuilder builder;
  for (const SimTask* task : live_) {
    const SimProcess& process = SimProcess::of(*task->header);
    if (has_cluster) builder.set_host(process.host.name, process.is_paused);
    // Only a task that waits in place is in the middle of a poll.
    if (!builder.try_inspect(*task->header)) builder.add_uninspected(*task->header, 0);
  }
  Dump dump = builder.finish();
  for (TaskGroup& group : dump.groups) std::erase_if(group.stack, only_calls_user_code);
  return dump;
}

void Simulation::end() noexcept {
  network.end();
  events.end();
  for (SimHost& host : hosts) {
    if (host.is_drained()) host.forget_program();
  }
  {
    const std::lock_guard guard(injection_lock_);
    has_ended_ = true;
    if (live_.empty() && injected_.is_empty()) return;
  }
  // A task whose drain is stuck cannot be destroyed, and may still be woken. This list keeps the task
  // reachable, for leak checkers.
  static constinit std::atomic<Simulation*> latest = nullptr;
  left_behind_ = shared_from_this();
  earlier_left_behind_ = latest.exchange(this);
}

}  // namespace rouse::detail
