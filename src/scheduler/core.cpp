#include "scheduler/core.hpp"

#include <array>
#include <chrono>

#include "core/chaos.hpp"
#include "runtime/worker_pool.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

/// How often a busy worker looks at the injection queue. A prime, so that it does not fall in step with a workload. It
/// looks at the driver half as often, since that takes a system call.
constexpr unsigned polls_between_injected = 31;
/// Tasks that keep waking each other get this many turns in a row, and then wait behind the others.
constexpr unsigned most_next_slot_turns = 8;

}  // namespace

void Core::run() noexcept {
  const Override<ThreadContext> during_run(tls_context,
                                           {.forks = {.queue = has_peers_ ? this : nullptr},
                                            .services = {.scheduler = &pool_, .core = this, .random_state = index}});
  busy.resume(std::chrono::steady_clock::now());
  pool_.stall_watch.turn_on();
  for (Turn turn = next_turn(); turn.task != nullptr; turn = next_turn()) {
    if (pool_.is_cancelling()) [[unlikely]] {
      if (pool_.is_halted()) return enqueue(*turn.task);  // where a leak checker finds it
      turn.cancelled = turn.cancelled || pool_.cancels(*turn.task);
    }
    poll(*turn.task, turn.cancelled);
  }
}

inline Core::Turn Core::next_turn() noexcept {
  TaskHeader* task = nullptr;
  if (polls_until_injected_-- == 0) [[unlikely]] {
    polls_until_injected_ = polls_between_injected - 1;
    drivers_turn_ = !drivers_turn_;
    if (drivers_turn_) poll_driver();
    task = take_injected();
  }
  if (!task) {
    if (const Turn turn = turn_from_next_slot(); turn.task) return turn;
    next_slot_turns_ = 0;
    task = queue_.pop();
  }
  if (!task) [[unlikely]] {
    task = find_task();
    if (!task) return {};
  }
  racy_point();
  return {.task = task, .cancelled = task->state.begin_poll()};
}

inline Core::Turn Core::turn_from_next_slot() noexcept {
  using Duty = TaskState::Duty;
  TaskHeader* task = take_next_slot();
  if (!task) return {};
  if (++next_slot_turns_ > most_next_slot_turns) [[unlikely]] {
    task->deliver_wake();
    return {};
  }
  const Duty duty = task->state.wake_and_begin_poll();
  if (duty == Duty::poll || duty == Duty::drain) [[likely]]
    return {.task = task, .cancelled = duty == Duty::drain};
  task->discharge(duty);
  return {};
}

[[gnu::always_inline]] inline void Core::poll(TaskHeader& task, bool cancelled) noexcept {
  task.is_registered ? current.begin(task) : begin_first_poll(task);
  ThreadContext& here = tls_context;
  here.poll.task = &task;
  here.poll.budget = poll_budget;
  here.poll.slice_end = 0;
  here.poll.own_references = 0;
  here.poll.woke_self = false;
  const LentWaker waker(task);
  Context cx(waker.get(), &here.poll);
  const bool has_ended = probe.is_on() ? probe.advance(task, cx, cancelled) : task.advance(cx, cancelled);
  if (here.poll.task == nullptr) [[unlikely]]
    fatal("the child of a fork() went on with the task that forked, but has no runtime: end it with exec or _exit()");
  here.poll.task = nullptr;
  current.end();
  racy_point();

  if (has_ended) return retire(task, cancelled);
  if (!task.is_registered) [[unlikely]] {
    registry.add(task);
    // Shutdown may have gone through the registry just before. If so, the lock has made its flag visible.
    if (!cancelled && pool_.cancels(task)) here.poll.woke_self = true;
  }
  if (here.poll.budget <= 0) [[unlikely]]
    polls_until_injected_ = 0;  // that poll took as long as many
  if (here.poll.woke_self && !probe.is_dumping()) {
    task.state.yield(here.poll.own_references);
  } else if (!task.state.end_poll(here.poll.woke_self, here.poll.own_references)) {
    return;
  }
  probe.note_requeue(task);
  requeue(task);
}

[[gnu::always_inline]] inline void Core::begin_first_poll(TaskHeader& task) noexcept {
  registry.number(task, index);
  if (!task.is_named && !task.is_scope_child) [[likely]]
    return current.begin_unlisted(task.serial, task.spawned_at);
  registry.add(task);
  // As after a first poll: a shutdown that missed it in the registry is visible now.
  if (pool_.cancels(task)) task.cancel();
  current.begin(task);
}

[[gnu::always_inline]] inline void Core::retire(TaskHeader& task, bool cancelled) noexcept {
  if (task.is_registered) pool_.registry(task.registry).remove(task);
  if (cancelled && !task.has_outcome()) [[unlikely]]
    cancellations.add();
  ended.add();
  racy_point();
  task.finish(tls_context.poll.own_references);
  finished.add();
}

void Core::push_spawned(TaskHeader& task) noexcept {
  spawned.add();
  probe.note_spawn(task);
  enqueue(task);
  offer_to_peers();
}

void Core::push_woken(TaskHeader& task) noexcept {
  racy_point();
  pool_.watch.turn_on();
  probe.note_wake(task);
  if (tls_context.poll.task == nullptr) return requeue(task);
  enqueue(task);
  offer_to_peers();
}

void Core::wake_next(TaskHeader& task) noexcept {
  pool_.watch.turn_on();
  probe.note_wake(task);
  if (TaskHeader* displaced = take_next_slot()) displaced->deliver_wake();
  racy_point();
  next_slot_.store(&task, std::memory_order_release);
}

[[gnu::always_inline]] inline void Core::requeue(TaskHeader& task) noexcept {
  enqueue(task);
  // Between polls, a lone task is about to run here: a peer could only take it away.
  if (queue_.size() > 1) offer_to_peers();
}

void Core::offer_to_peers() noexcept {
  pool_.watch.turn_on();
  pool_.parking.notify_without_fence();
}

void Core::enqueue(TaskHeader& task) noexcept {
  if (!queue_.push(&task)) [[unlikely]]
    overflow(task);
}

[[gnu::noinline]] void Core::overflow(TaskHeader& task) noexcept {
  std::array<TaskHeader*, batch> moved;
  std::size_t count = queue_.take_half(std::span(moved).first(batch - 1));
  // That fails while a thief is copying, and the ring then has no room either.
  if (count == 0 || !queue_.push(&task)) moved[count++] = &task;
  pool_.injected.push(index, std::span(moved).first(count));
  pool_.parking.notify_without_fence();
}

}  // namespace rouse::detail
