// How a core picks its next task, runs it, and fills its local queue. All of it runs on the thread that has the core.
#include "scheduler/core.hpp"

#include <algorithm>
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
    if (tls_context.poll.task == nullptr) [[unlikely]]
      fatal("the child of a fork() went on with the task that forked, but has no runtime: end it with exec or _exit()");
    ROUSE_ASSERT(core.deque.is_empty(), "no fork stays in the deque after its poll");
    remote.current_poll.end();
    return has_ended;
  }

  [[gnu::always_inline]] void begin_first_poll(TaskHeader& task) const noexcept {
    Remote& remote = core.remote_;
    remote.registry.number(task, core.index_);
    if (!task.is_named && !task.is_scope_child) [[likely]]
      return remote.current_poll.begin_unregistered(task.serial, task.spawned_at);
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
      core.remote_.statistics.cancelled.add();
    core.remote_.statistics.ended.add();
  }

  [[gnu::always_inline]] void on_pending(TaskHeader& task, bool cancelled) const noexcept {
    if (!task.is_registered) [[unlikely]] {
      // Another poll is enough to cancel the task, since `tick` looks at the shutdown's flag before each poll.
      if (register_task(task) && !cancelled) tls_context.poll.woke_self = true;
    }
    // A poll that has spent its whole budget took as long as many, so it ends the tick.
    if (tls_context.poll.budget <= 0) [[unlikely]]
      core.polls_left_in_tick_ = 0;
  }

  bool keeps_running_flag() const noexcept { return !core.remote_.probe.is_dumping(); }

  Core& core;
};

Core::Core(Shared& shared, std::size_t index, bool has_peers, bool histograms)
    : remote_(index, queue_, lifo_slot_, deque, shared.driver_lock, histograms),
      shared_(shared),
      index_(index),
      lifo_slot_(has_peers),
      has_peers_(has_peers) {}

Core::Guard::Guard(Core& core) noexcept
    : core_(core),
      context_(tls_context, {.forks = {.queue = core.has_peers_ ? &core : nullptr},
                             .services = {.scheduler = &core.shared_, .core = &core, .random_state = core.index_}}) {
  ROUSE_ASSERT(!core.has_thread_, "one thread at a time has a core");
  core.has_thread_ = true;
  core.remote_.statistics.busy.resume(steady_now());
  core.shared_.stall_switch.turn_on();
}

Core::Guard::~Guard() {
  core_.remote_.statistics.busy.pause(steady_now());
  core_.has_thread_ = false;
}

bool Core::belongs_to_this_thread() const noexcept { return tls_context.services.core == this; }

bool Core::tick() noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core runs its tasks");
  ROUSE_ASSERT(!is_searching_, "a core ends its search before it runs a task");
  TaskHeader* preferred = polls_left_in_tick_ == 0 ? begin_tick() : std::exchange(found_by_search_, nullptr);
  do {
    Runnable next = next_runnable(std::exchange(preferred, nullptr));
    if (next.task == nullptr) return false;
    if (shared_.is_cancelling()) [[unlikely]] {
      if (shared_.is_stopping()) {
        enqueue(*next.task);  // The process is exiting. A leak checker finds the task in the queue.
        return false;
      }
      next.cancelled = next.cancelled || shared_.cancels(*next.task);
    }
    --polls_left_in_tick_;
    run(next);
  } while (polls_left_in_tick_ > 0);
  return true;
}

// Each tick begins with the work from outside, which a core that never runs out of tasks would otherwise starve. Only
// every other tick polls the driver, since that takes a system call.
TaskHeader* Core::begin_tick() noexcept {
  ROUSE_ASSERT(found_by_search_ == nullptr, "a core searches only after a tick has run out of tasks");
  polls_left_in_tick_ = polls_per_tick;
  tick_polls_driver_ = !tick_polls_driver_;
  if (tick_polls_driver_) try_poll_driver();
  return take_injected();
}

[[gnu::always_inline]] inline Core::Runnable Core::next_runnable(TaskHeader* preferred) noexcept {
  TaskHeader* task = preferred;
  if (!task) {
    if (const Runnable runnable = take_lifo_task(); runnable.task) return runnable;
    lifo_polls_ = 0;
    task = queue_.pop();
  }
  if (!task) [[unlikely]] {
    task = refill();
    if (!task) return {};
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
    return {};
  }
  const Action action = task->state.wake_and_begin_poll();
  if (action == Action::poll || action == Action::drain) [[likely]]
    return {.task = task, .cancelled = action == Action::drain};
  task->apply(action);
  return {};
}

// Returns a task for a core whose own queues are empty, or null. While tasks are rare the driver is left to `park`,
// which would find the same events.
TaskHeader* Core::refill() noexcept {
  if (TaskHeader* task = take_injected()) return task;
  return spinning_pays_ && try_poll_driver() ? queue_.pop() : nullptr;
}

[[gnu::always_inline]] inline void Core::run(Runnable runnable) noexcept {
  switch (run_task(Runner{*this}, *runnable.task, runnable.cancelled, poll_budget)) {
    case RunResult::complete:
      return remote_.statistics.finished.add();
    case RunResult::idle:
      return;
    case RunResult::notified:
      remote_.probe.note_requeue(*runnable.task);
      return enqueue_between_polls(*runnable.task);
  }
}

void Core::push_spawned(TaskHeader& task) noexcept {
  remote_.statistics.spawned.add();
  remote_.probe.note_spawn(task);
  enqueue(task);
  notify_peers();
}

void Core::push_woken(TaskHeader& task) noexcept {
  racy_point();
  shared_.monitor_switch.turn_on();
  remote_.probe.note_wake(task);
  if (tls_context.poll.task == nullptr) return enqueue_between_polls(task);
  enqueue(task);
  notify_peers();
}

void Core::push_lifo(TaskHeader& task) noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core fills its LIFO slot");
  shared_.monitor_switch.turn_on();
  remote_.probe.note_wake(task);
  if (TaskHeader* displaced = lifo_slot_.take()) displaced->deliver_wake();
  racy_point();
  lifo_slot_.put(task);
}

[[gnu::always_inline]] inline void Core::enqueue(TaskHeader& task) noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core fills its local queue");
  ROUSE_ASSERT(task.scheduler == &shared_, "a core queues only the tasks of its own runtime");
  if (!queue_.push(&task)) [[unlikely]]
    overflow(task);
}

// A task that is alone in the queue is about to run here, so a peer could only take it away.
[[gnu::always_inline]] inline void Core::enqueue_between_polls(TaskHeader& task) noexcept {
  enqueue(task);
  if (queue_.size() > 1) notify_peers();
}

// Moves a batch of the oldest tasks to the injection queue, to make room for `task`.
[[gnu::noinline]] void Core::overflow(TaskHeader& task) noexcept {
  std::array<TaskHeader*, batch_size> moved;
  std::size_t count = queue_.take_half(std::span(moved).first(batch_size - 1));
  // While a thief is copying, no task can be taken and the ring has no room, so `task` itself overflows.
  if (count == 0 || !queue_.push(&task)) moved[count++] = &task;
  shared_.injection_queue.push(index_, std::span(moved).first(count));
  shared_.notify_without_fence();
}

// A fence here would slow every spawn and wake. Without it the call may miss a peer that is just parking, but this core
// gets to the task itself. If this core is stuck in a poll instead, the monitor notifies the peer.
[[gnu::always_inline]] inline void Core::notify_peers() noexcept {
  Shared& shared = shared_;  // Each atomic load would make the compiler read the member again.
  shared.monitor_switch.turn_on();
  shared.notify_without_fence();
}

void Core::announce_forks() noexcept { notify_peers(); }

// Takes this core's share of the injection queue. Returns the first of those tasks, or null.
TaskHeader* Core::take_injected() noexcept {
  const std::size_t waiting = shared_.injection_queue.size();
  if (waiting == 0) return nullptr;
  // A core with a backlog takes one task, since more would only overflow again. The tasks that a dump has moved to the
  // injection queue had room here before, so the core takes those back until it is nearly full.
  const std::size_t dumped = remote_.taken_for_dump.load(std::memory_order_relaxed);
  const bool has_backlog = queue_.size() >= (dumped > 0 ? local_queue_capacity - batch_size : batch_size);
  const std::size_t share = has_backlog ? 1 : std::min(waiting / shared_.remotes().size() + 1, batch_size);
  std::array<TaskHeader*, batch_size> taken;
  const std::size_t count = shared_.injection_queue.pop(index_, std::span(taken).first(share));
  if (dumped > 0) remote_.taken_for_dump.store(dumped - std::min(dumped, count), std::memory_order_relaxed);
  return count == 0 ? nullptr : enqueue_all_but_first(std::span(taken).first(count));
}

// Returns the first task, which the caller is about to run.
TaskHeader* Core::enqueue_all_but_first(std::span<TaskHeader*> tasks) noexcept {
  for (TaskHeader* task : tasks.subspan(1)) enqueue(*task);
  if (tasks.size() > 1) notify_peers();
  return tasks.front();
}

// Returns false if there is no driver, or if another core has it.
bool Core::try_poll_driver() noexcept {
  Driver* driver = shared_.driver_lock.try_lock();
  if (driver) poll_and_unlock(*driver);
  return driver != nullptr;
}

// The driver calls its wakers on this thread, so their tasks go straight to this core's local queue.
void Core::poll_and_unlock(Driver& driver) noexcept {
  driver.poll();
  shared_.driver_lock.unlock();
  // If this core now stays busy, the monitor unparks another core to wait in the driver.
  shared_.monitor_switch.turn_on();
}

}  // namespace rouse::detail
