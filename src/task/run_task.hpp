// The one function that runs a task. A core, a simulation and the drain of a late spawn all call it, on the thread that
// has set the task's `running` flag.
#pragma once

#include <concepts>

#include <rouse/core/context.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/task/task_header.hpp>

#include "core/chaos.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

/// What an executor adds to a poll. The calling thread still owns the task during each of these calls.
template <class R>
concept TaskRunner = requires(const R& runner, TaskHeader& task, Context& cx, bool cancelled) {
  // Calls `task.advance`, and returns true if the future has ended.
  { runner.poll(task, cx, cancelled) } noexcept -> std::same_as<bool>;
  // One of these two follows the poll, before any other thread can see how it went.
  { runner.on_end(task, cancelled) } noexcept;
  { runner.on_pending(task, cancelled) } noexcept;
  // True if a task that has woken itself may keep its `running` flag in the queue; see `TaskState::yield`.
  { runner.keeps_running_flag() } noexcept -> std::same_as<bool>;
};

/// The state in which `run_task` has left a task. Unless it is `notified`, the caller must not touch the task again.
enum class RunResult {
  complete,
  idle,      ///< The task waits for its waker.
  notified,  ///< The task was woken during its poll, and the caller must queue it.
};

/// Polls the task once, or takes one step of its drain if it is `cancelled`, and then makes the transition of its state
/// that ends the poll. The caller has begun the poll, with `begin_poll` or `wake_and_begin_poll`.
template <TaskRunner Runner>
[[gnu::always_inline]] inline RunResult run_task(const Runner& runner, TaskHeader& task, bool cancelled,
                                                 int budget) noexcept {
  PollState& poll = tls_context.poll;
  ROUSE_ASSERT(poll.task == nullptr, "a thread context is in one poll at a time");
  ROUSE_ASSERT(task.state.is_running(), "the caller has begun the task's poll");
  ROUSE_ASSERT(task.scheduler == tls_context.services.scheduler, "a task runs only on its own scheduler");
  poll.task = &task;
  poll.budget = budget;
  poll.slice_end = 0;
  poll.own_references = 0;
  poll.woke_self = false;
  poll.calls_between_readings = 0;
  const LentWaker waker(task);
  Context cx(waker.get(), &poll);
  const bool has_ended = runner.poll(task, cx, cancelled);
  poll.task = nullptr;
  racy_point();

  if (has_ended) {
    runner.on_end(task, cancelled);
    racy_point();
    task.finish(poll.own_references);
    return RunResult::complete;
  }
  runner.on_pending(task, cancelled);
  if (poll.woke_self && runner.keeps_running_flag()) {
    task.state.yield(poll.own_references);
    return RunResult::notified;
  }
  return task.state.end_poll(poll.woke_self, poll.own_references) ? RunResult::notified : RunResult::idle;
}

}  // namespace rouse::detail
