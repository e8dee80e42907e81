#pragma once

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Throws `UsageError` inside a task, a fiber or a simulation, where waiting would block a thread that may be the only
/// one to run tasks. The message names `call`, and suggests `instead`.
void refuse_to_block_a_worker(const char* call, const char* instead);

/// Calls `step` until it returns true. Between calls, the thread parks until the context's waker is called.
void block_until(bool (*step)(void*, Context&), void* state);

template <class Step>
void block_until(Step step) {
  block_until([](void* state, Context& cx) -> bool { return (*static_cast<Step*>(state))(cx); }, &step);
}

}  // namespace rouse::detail
