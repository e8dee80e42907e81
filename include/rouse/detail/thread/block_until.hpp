#pragma once

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Throws `UsageError` inside a task, a fiber or a simulation, where waiting would block a thread that may be the only
/// one to run tasks. Inside `block_in_place`, only a simulation refuses. The message names `call`, and suggests
/// `instead`.
void refuse_to_block_a_worker(const char* call, const char* instead);
/// The same for `rouse::block_on`, which a simulation allows inside `block_in_place`.
void refuse_misplaced_block_on();

/// Calls `step` until it returns true. Between calls, the thread parks until the context's waker is called.
void block_until(bool (*step)(void*, Context&), void* state);

template <class Step>
void block_until(Step step) {
  block_until([](void* state, Context& cx) -> bool { return (*static_cast<Step*>(state))(cx); }, &step);
}

/// Does `block_until`, through the thread's `Executor` if it has one, so that the executor's other tasks run meanwhile.
/// If the steps drain a future that is being destroyed, `undrained` names that future, and otherwise it is null.
void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept;

template <class Step>
void wait_in_place(Step step, const char* undrained) noexcept {
  wait_in_place([](void* state, Context& cx) -> bool { return (*static_cast<Step*>(state))(cx); }, &step, undrained);
}

}  // namespace rouse::detail
