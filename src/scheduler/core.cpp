// How a core runs its tasks, and fills its local queues. All of it runs on the thread that has the core.
#include "scheduler/core.hpp"

#include <array>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

#include "core/chaos.hpp"
#include "scheduler/shared.hpp"
#include "task/run_task.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

/// The core's part in `run_task`: it keeps the registry, the statistics and the current poll up to date.
struct Core::Runner {
  [[gnu::always_inline]] bool poll(TaskHeader& task, Context& cx, bool cancelled) const noexcept {
    Remote& remote = core.remote_;
    task.is_registered ? remote.current_poll.begin(task) : begin_first_poll(task);
    bool has_ended = false;
    if (remote.probe.is_on()) [[unlikely]] {
      has_ended = remote.probe.advance(task, cx, cancelled);
    } else {
      has_ended = task.advance(cx, cancelled);
    }
    if (!core.belongs_to_this_thread()) [[unlikely]] {
      if (tls_context.poll.task == nullptr)
        fatal(
            "the child of a fork() went on with the task that forked, but has no runtime: end it with exec or _exit()");
      has_lost_core = true;
      return has_ended;
    }
    ROUSE_ASSERT(core.deque.is_empty(), "no fork stays in the deque after its poll");
    remote.current_poll.end();
    return has_ended;
  }

  [[gnu::always_inline]] void begin_first_poll(TaskHeader& task) const noexcept {
    Remote& remote = core.remote_;
    remote.registry.number(task, core.index_);
    if (!task.is_named && !task.is_scope_child) [[likely]]
      return remote.current_poll.begin_unregistered(&task, task.serial, task.spawned_at);
    if (register_task(task)) task.cancel();
    remote.current_poll.begin(task);
  }

  /// Returns true if the core must cancel the task itself, because a shutdown may have gone through the registry just
  /// before. If one has, the registry's lock has made its flag visible.
  bool register_task(TaskHeader& task) const noexcept {
    core.remote_.registry.add(task);
    return core.shared_.cancels(task);
  }

  [[gnu::always_inline]] void on_end(TaskHeader& task, bool cancelled) const noexcept {
    if (task.is_registered) core.shared_.registry(task.registry).remove(task);
    if (cancelled && !task.has_outcome()) [[unlikely]]
      count(&CoreStatistics::cancelled);
    count(&CoreStatistics::ended);
  }

  [[gnu::always_inline]] void count(Counter CoreStatistics::* counter) const noexcept {
    has_lost_core ? core.shared_.count_without_core(counter) : (core.remote_.statistics.*counter).add();
  }

  [[gnu::always_inline]] void on_pending(TaskHeader& task, bool cancelled) const noexcept {
    if (!task.is_registered) [[unlikely]] {
      // Another poll is enough to cancel the task, since `tick` looks at the shutdown's flag before each poll.
      if (register_task(task) && !cancelled) tls_context.poll.woke_self = true;
    }
  }

  bool keeps_running_flag() const noexcept { return !core.remote_.probe.is_dumping(); }

  Core& core;
  mutable bool has_lost_core = false;  ///< The task has blocked in place, and has ended its poll without the core.
};

Core::Core(Shared& shared, std::size_t index, bool has_peers, bool histograms)
    : remote_(index, shared.groups(), lifo_slot_, deque, shared.driver_lock, histograms),
      shared_(shared),
      index_(index),
      lifo_slot_(has_peers),
      last_peer_(index),
      has_peers_(has_peers) {}

Core::Guard::Guard(Core& core, Executor* executor) noexcept
    : core_(core),
      context_(
          tls_context,
          {.poll = {.is_interrupted = &core.remote_.is_interrupted},
           .services = {
               .scheduler = &core.shared_, .executor = executor, .random_state = core.index_, .is_worker = true}}) {
  core.attach_thread();
}

Core::Guard::~Guard() {
  if (core_.belongs_to_this_thread()) core_.detach_thread();
}

bool Core::belongs_to_this_thread() const noexcept { return tls_context.services.core == this; }

void Core::attach_thread() noexcept {
  ROUSE_ASSERT(!has_thread_, "one thread at a time has a core");
  has_thread_ = true;
  tls_context.services.core = this;
  tls_context.services.core_timers = &remote_.timers;
  tls_context.forks.queue = has_peers_ ? this : nullptr;
  remote_.statistics.busy.resume(steady_now());
  shared_.stall_switch.turn_on();
}

void Core::detach_thread() noexcept {
  ROUSE_ASSERT(!is_searching_ || shared_.is_stopping(), "a core changes threads only while it counts as running");
  steal_profit_.forget_steal();
  remote_.timers.leave_to_timer_thread();
  remote_.statistics.busy.pause(steady_now());
  tls_context.services.core = nullptr;
  tls_context.services.core_timers = nullptr;
  tls_context.forks.queue = nullptr;
  has_thread_ = false;
}

void Core::register_blocked_poll(BlockedPoll& poll, const char* undrained) noexcept {
  auto* task = static_cast<TaskHeader*>(tls_context.poll.task);
  if (task != nullptr && !task->is_registered && Runner{*this}.register_task(*task)) task->cancel();
  poll.task = task;
  poll.core = index_;
  poll.resumed_at = remote_.probe.resumed_at();
  poll.undrained = undrained;
  poll.since = steady_now();
  shared_.blocked_polls.add(poll);
}

// The core must look to the next thread as it does between two ticks.
void Core::suspend_poll() noexcept {
  ROUSE_ASSERT(can_suspend_poll(), "a core is not given up while it holds the driver lock");
  remote_.current_poll.end();
  remote_.probe.forget_resumption();
  while (!deque.is_empty()) {
    if (TaskHeader* fork = make_task_of(deque.steal())) enqueue(queues_->ready, *fork);
  }
  empty_lifo_slot();
  remote_.steal_back_off.end();
  if (remote_.has_work_to_steal()) notify_peers();
  charge_time();
  end_tick();
  detach_thread();
}

// The tick in which the poll began is over, so the rest of the poll is a tick of its own.
void Core::resume_poll() noexcept {
  attach_thread();
  empty_lifo_slot();
  if (remote_.has_work_to_steal()) notify_peers();
  virtual_time_at_pick_ = 0;
  enter_group(remote_.queues(tls_context.services.group), steady_now());
  tick_end_ = last_reading_;
  polls_at_next_reading_ = 0;
  if (auto* task = static_cast<TaskHeader*>(tls_context.poll.task)) remote_.current_poll.begin(*task);
}

bool Core::tick() noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core runs its tasks");
  ROUSE_ASSERT(!is_searching_, "a core ends its search before it runs a task");
  if (!begin_tick()) return false;
  for (TaskHeader* preferred = std::exchange(found_by_search_, nullptr);; preferred = nullptr) {
    Runnable next = next_runnable(preferred);
    if (next.task == nullptr) {
      // The tick has ended early, so a long time since the last reading shows slow polls, but a short time shows
      // nothing.
      if (const std::chrono::nanoseconds elapsed = charge_time(); elapsed > clock_interval)
        pacer_.note_reading(elapsed);
      break;
    }
    if (shared_.is_cancelling()) [[unlikely]] {
      if (shared_.is_stopping()) {
        enqueue(queues_->ready, *next.task);  // The process is exiting. A leak checker finds the task in the queue.
        return false;
      }
      next.cancelled = next.cancelled || shared_.cancels(*next.task);
    }
    if (!run(next)) return false;
    if (--polls_left_in_turn_ == 0 || remote_.is_interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
      if (!end_turn()) break;
    }
  }
  end_tick();
  return true;
}

[[gnu::always_inline]] inline Core::Runnable Core::next_runnable(TaskHeader* preferred) noexcept {
  TaskHeader* task = preferred;
  if (!task) {
    if (const Runnable runnable = take_lifo_task(); runnable.task) return runnable;
    lifo_polls_ = 0;
    task = queue_->pop();
  }
  while (!task) [[unlikely]] {
    if (!begin_turn()) return {};
    task = queue_->pop();
  }
  racy_point();
  return {.task = task, .cancelled = task->state.begin_poll()};
}

[[gnu::always_inline]] inline Core::Runnable Core::take_lifo_task() noexcept {
  using Action = TaskState::Action;
  TaskHeader* task = lifo_slot_.take();
  if (!task) return {};
  if (++lifo_polls_ > most_lifo_polls) [[unlikely]] {
    task->deliver_wake();
  } else if (const Action action = task->state.wake_and_begin_poll(); action == Action::poll || action == Action::drain)
      [[likely]] {
    return {.task = task, .cancelled = action == Action::drain};
  } else {
    task->apply(action);
  }
  // The task is in `ready` now, and a task that yields later must not go ahead of it.
  if (queue_ != &queues_->ready) begin_turn();
  return {};
}

// Returns false if the thread no longer has the core.
[[gnu::always_inline]] inline bool Core::run(Runnable runnable) noexcept {
  TaskHeader& task = *runnable.task;
  ROUSE_ASSERT(task.state.group() == queues_->group, "a tick runs the tasks of one group");
  const Runner runner{*this};
  const RunResult result = run_task(runner, task, runnable.cancelled, poll_budget);
  // A callback at the task's end may have blocked in place too.
  if (result == RunResult::complete ? !belongs_to_this_thread() : runner.has_lost_core) [[unlikely]] {
    end_run_without_core(task, result);
    return false;
  }
  if (result == RunResult::complete) remote_.statistics.finished.add();
  if (result == RunResult::notified) {
    remote_.probe.note_requeue(task);
    // The peers need not be told here. `begin_turn` has told them of the other tasks in this turn's queue, and a push
    // on another queue brings a new turn.
    tls_context.poll.woke_self ? enqueue(queues_->yielded, task) : enqueue(queues_->events, task);
  }
  return true;
}

[[gnu::noinline]] void Core::end_run_without_core(TaskHeader& task, RunResult result) noexcept {
  if (result == RunResult::notified) shared_.schedule(task);
  if (result != RunResult::complete) return;
  shared_.count_without_core(&CoreStatistics::finished);
  // If this was the last task, the cores may all have parked already, and only the last to park tells the waiters.
  full_fence();
  if (shared_.idle.all_parked()) shared_.on_all_parked();
}

void Core::push_spawned(TaskHeader& task) noexcept {
  remote_.statistics.spawned.add();
  remote_.probe.note_spawn(task);
  enqueue(remote_.queues(task.state.group()).ready, task);
  notify_peers();
}

void Core::push_woken(TaskHeader& task) noexcept {
  racy_point();
  remote_.probe.note_wake(task);
  RunQueues& queues = remote_.queues(task.state.group());
  if (is_collecting_) return enqueue(queues.events, task);  // The tick that follows tells the peers.
  enqueue(queues.ready, task);
  if (tls_context.poll.task != nullptr || &queues != queues_ || queues.ready.size() > 1) return notify_peers();
  // Between polls, a task that is alone is about to run here, so a peer could only take it away. But the caller may be
  // a callback that goes on to block.
  if (has_peers_) shared_.monitor_switch.turn_on();
}

// The first task that a poll wakes goes to the LIFO slot, and any other to a queue. A wake that comes from a task's end
// is outside any poll, so a parent of many children runs once for all of them.
void Core::wake(TaskHeader& task) noexcept {
  using Action = TaskState::Action;
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core wakes tasks on it");
  const bool is_from_own_group = tls_context.poll.task != nullptr && task.state.group() == tls_context.services.group;
  if (is_from_own_group && !lifo_slot_.peek()) return push_lifo(task);
  if (remote_.probe.is_dumping()) [[unlikely]]
    return task.deliver_wake();
  // Like a task that has yielded, this one is `running` while it is queued, which saves its poll an atomic operation.
  const Action action = task.state.wake_and_begin_poll();
  if (action != Action::poll && action != Action::drain) [[unlikely]]
    return task.apply(action);
  if (!is_from_own_group || is_collecting_ || remote_.probe.is_on()) return push_woken(task);
  enqueue(queues_->ready, task);
  notify_peers();
}

[[gnu::noinline]] void Core::push_lifo(TaskHeader& task) noexcept {
  if (has_peers_) monitor_hidden_task();
  remote_.probe.note_wake(task);
  racy_point();
  lifo_slot_.put(task);
}

[[gnu::always_inline]] inline void Core::empty_lifo_slot() noexcept {
  if (TaskHeader* task = lifo_slot_.take()) task->deliver_wake();
}

// A task is hidden if it is in the LIFO slot, or is queued during a back-off. No peer will look for such a task, so
// only the monitor can help it if this core gets stuck.
[[gnu::always_inline]] inline void Core::monitor_hidden_task() noexcept {
  MonitorSwitch& monitor = shared_.monitor_switch;
  monitor.turn_on();
  if (monitor.wants_hurry_request() && shared_.idle.counts().parked() > 0) monitor.request_hurry();
}

// A push on another queue than the one whose turn it is may change which queue goes next, so it ends the turn.
[[gnu::always_inline]] inline void Core::enqueue(LocalTaskQueue& queue, TaskHeader& task) noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core fills its local queues");
  ROUSE_ASSERT(task.scheduler == &shared_, "a core queues only the tasks of its own runtime");
  if (&queue != queue_) polls_left_in_turn_ = 1;
  if (!queue.push(&task)) [[unlikely]]
    overflow(task);
}

[[gnu::noinline]] void Core::overflow(TaskHeader& task) noexcept {
  shared_.injection_queue(task.state.group()).push(index_, std::array{&task});
  shared_.notify_without_fence();
}

// A fence here would slow every spawn and wake. Without it the call may miss a peer that is just parking, but this core
// gets to the task itself. If this core is stuck in a poll instead, the monitor notifies the peer.
[[gnu::always_inline]] inline void Core::notify_peers() noexcept {
  if (!has_peers_) return;
  if (remote_.steal_back_off.is_on()) return monitor_hidden_task();
  Shared& shared = shared_;  // Each atomic load would make the compiler read the member again.
  shared.monitor_switch.turn_on();
  shared.notify_without_fence();
}

// A fork is offered so that it can be stolen, so it ends any back-off.
void Core::announce_forks() noexcept {
  remote_.steal_back_off.end();
  notify_peers();
}

}  // namespace rouse::detail
