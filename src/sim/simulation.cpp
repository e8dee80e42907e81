#include "sim/simulation.hpp"

#include <array>
#include <mutex>
#include <new>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/detail/flow/fork.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/time/sleep.hpp>

#include "observe/dump_builder.hpp"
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
constexpr std::size_t simulated_workers = 2;
/// Steps take no time, but a task may yield in a loop until a timer fires, or several may keep waking each other. So
/// after `free_steps` in a row each step moves the clock, and by more as the steps go on. One rate counts the steps of
/// a single task, and the other counts those of all tasks.
constexpr Drift::Rate drift_of_a_task{.free_steps = 10'000, .steps_to_grow = 8192};
constexpr Drift::Rate drift_of_all{.free_steps = 100'000, .steps_to_grow = 1 << 20};
constexpr std::chrono::milliseconds longest_blocking_call{1};
/// The drain at the end of a run may take this many steps, even if `max_steps` is lower.
constexpr std::uint64_t least_steps_for_drain = 1'000'000;

/// The default exception handler. It keeps the first exception that comes while its simulation runs, and prints others.
struct KeepFirstFailure {
  void operator()(const UnhandledException& unhandled) const {
    const Simulation* running = thread_context().services.simulation;
    if (running == nullptr || running->handler()->target<KeepFirstFailure>() != this || *failure) {
      return print_unhandled_exception(unhandled);
    }
    *failure = unhandled.exception;
  }

  std::shared_ptr<std::exception_ptr> failure = std::make_shared<std::exception_ptr>();
};

std::shared_ptr<std::exception_ptr> failure_kept_by(const ExceptionHandler& handler) {
  const auto* keeper = handler.target<KeepFirstFailure>();
  return keeper ? keeper->failure : std::make_shared<std::exception_ptr>();
}

/// The pointer is weak because a call that is cancelled must be destroyed at once: it may refer to its caller's frame.
Task<> make_blocking_call(std::weak_ptr<BlockingJob> queued, Duration length) {
  const std::shared_ptr<BlockingJob> job = queued.lock();
  if (!job || !std::exchange(job->while_queued, nullptr)) co_return;
  {
    const Override<Scheduler*> as_on_the_pool(thread_context().services.scheduler, nullptr);
    const Override<GroupIndex> in_no_group(thread_context().services.group, 0);
    job->run();
  }
  co_await sleep(length);
  job->done.open();
}

}  // namespace

Simulation::Simulation(std::uint64_t own_seed, const SimOptions& options, CancelPlan* cancel_plan)
    : Scheduler(unlimited, 1, options.on_unhandled_exception ? options.on_unhandled_exception : KeepFirstFailure()),
      random_(own_seed),
      seed(own_seed),
      plan(cancel_plan),
      timeline(RandomGenerator(random_.bits())),
      max_steps_(options.max_steps),
      spurious_polls_(options.spurious_polls),
      chooser_(options.strategy, RandomGenerator(random_.bits())),
      network_(timeline, options.network, RandomGenerator(random_.bits())),
      step_limit_(options.max_steps),
      failure_(failure_kept_by(*handler())) {}

ThreadContext Simulation::make_thread_context() noexcept {
  ThreadContext context = context_between_polls();
  context.services.random_state = random_.bits();
  return context;
}

ThreadContext Simulation::context_between_polls() noexcept {
  return {.services = {.scheduler = this,
                       .executor = this,
                       .simulation = this,
                       .timers = &Timeline::timers(),
                       .network = &network_}};
}

std::size_t Simulation::parallelism() const noexcept { return simulated_workers; }

void Simulation::run(TaskHeader& root) {
  root_ = &root;
  start(root);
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
    const bool is_done = is_cancelling() ? live_.empty() : *failure_ || (root_ && root_->state.is_complete());
    if (!is_done && advance()) {
      allocation_failures_in_a_row_ = 0;
      return true;
    }
  } catch (const std::bad_alloc&) {
    fail(std::current_exception());
    if (++allocation_failures_in_a_row_ < 2) return true;
  }
  if (is_cancelling()) return false;
  begin_shutdown();
  return true;
}

void Simulation::begin_shutdown() noexcept {
  root_failed_first_ = !*failure_ && root_->has_failed();
  begin_cancelling();
  for (SimTask* task : live_) {
    if (!task->header->exempt_from_shutdown) task->header->cancel();
  }
  step_limit_ = steps_ + std::max(max_steps_, least_steps_for_drain);
  allocation_failures_in_a_row_ = 0;
}

bool Simulation::advance() {
  timeline.fire_due();
  if (chooser_.is_empty()) {
    drift_ = {};
    if (timeline.jump_to_next()) return true;
    fail(std::make_exception_ptr(Deadlock("deadlock: every task waits, and no timer is set", dump())));
    return false;
  }
  if (steps_ == step_limit_) {
    fail(std::make_exception_ptr(
        Livelock("livelock: no end after " + std::to_string(steps_) + " steps; max_steps sets the limit", dump())));
    return false;
  }
  step();
  return true;
}

void Simulation::step() {
  ++steps_;
  timeline.advance(drift_.step(drift_of_all));
  if (spurious_polls_ && random_.one_in(steps_for_a_spurious_poll))
    live_[random_.below(live_.size())]->header->wake_by_ref();
  poll(chooser_.pop());
}

struct Simulation::Runner {
  bool poll(TaskHeader& task, Context& cx, bool cancelled) const noexcept {
    const bool has_ended = task.advance(cx, cancelled);
    if (!cx.poll_state()->woke_self) simulated.yields = {};
    simulation.timeline.advance(simulated.yields.step(drift_of_a_task));
    simulation.chooser_.note_poll(simulated, has_ended);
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
  const bool cancelled = task.state.begin_poll() || cancels(task);
  const int budget = simulated_budgets[random_.below(simulated_budgets.size())];
  ThreadContext& here = thread_context();
  here.services.group = task.state.group();
  here.poll.branch_budget = budget;
  here.forks.depth = random_.one_in(2) && live_.size() < most_tasks_for_forks ? most_nested_forks : 0;
  here.poll.shares_slice = here.forks.depth > 0;
  if (run_task(Runner{*this, simulated}, task, cancelled, budget) == RunResult::notified) chooser_.push(simulated);
}

void Simulation::start(TaskHeader& task) noexcept {
  if (thread_context().services.simulation == this && !has_ended_) {
    task.choose_group(thread_context().services.group);
    if (thread_context().poll.shielded && is_cancelling()) task.exempt_from_shutdown = true;
    try {
      return admit_task(task);
    } catch (const std::bad_alloc&) {
      fail_for_memory();
    }
  }
  std::unique_lock guard(injection_lock_);
  if (!has_ended_) return inject(task);
  guard.unlock();
  drain_on_this_thread(task);
}

void Simulation::schedule(TaskHeader& task) noexcept {
  if (thread_context().services.simulation == this) return chooser_.push(tasks_.at(&task));
  const std::lock_guard guard(injection_lock_);
  inject(task);
}

void Simulation::inject(TaskHeader& task) noexcept {
  injected_.push_back(task);
  met_another_thread_ = met_another_thread_ || thread_context().services.simulation != this;
}

void Simulation::admit_task(TaskHeader& task) {
  if (live_.size() == live_.capacity()) live_.reserve(2 * live_.size() + 1);
  chooser_.reserve(live_.capacity());
  SimTask& simulated = tasks_[&task] = {.header = &task, .place = live_.size()};
  task.registry = 0;
  task.serial = serials_++;
  live_.push_back(&simulated);
  chooser_.assign_priority(simulated);
  chooser_.push(simulated);
}

void Simulation::retire(SimTask& task) {
  live_.back()->place = task.place;
  live_[task.place] = live_.back();
  live_.pop_back();
  tasks_.erase(task.header);
}

void Simulation::take_injected() {
  const std::lock_guard guard(injection_lock_);
  while (auto* task = static_cast<TaskHeader*>(injected_.front())) {
    tasks_.contains(task) ? schedule(*task) : admit_task(*task);
    injected_.remove(*task);
  }
  if (!std::exchange(met_another_thread_, false)) return;
  fail(std::make_exception_ptr(
      UsageError("another thread woke or spawned a task of a simulation, which cannot replay that: use "
                 "rouse::spawn_blocking() in its place")));
}

// Each blocking call is a task of its own, so that the seed decides when it runs.
void Simulation::push(const std::shared_ptr<BlockingJob>& job) {
  const Duration length = random_.one_in(2) ? Clock::duration() : random_.up_to(longest_blocking_call);
  TaskHeader& task = *new TaskCell<Task<>>(*this, std::source_location::current(), make_blocking_call(job, length));
  task.exempt_from_shutdown = true;
  job->while_queued = job;
  start(task);
  task.drop_handle();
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
    // Only a task that waits in place is in the middle of a poll.
    if (!builder.try_inspect(*task->header)) builder.add_uninspected(*task->header, 0);
  }
  return builder.finish();
}

void Simulation::end() noexcept {
  network_.end();
  timeline.end();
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
