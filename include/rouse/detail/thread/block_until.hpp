#pragma once

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Throws `UsageError` inside a task, where waiting would block a worker that may be the only one.
void refuse_to_block_a_worker(const char* call, const char* instead);

/// Calls `step` until it returns true, and sleeps between calls until its waker is used.
void block_until(bool (*step)(void*, Context&), void* state);

template <class Step>
void block_until(Step step) {
  block_until([](void* state, Context& cx) -> bool { return (*static_cast<Step*>(state))(cx); }, &step);
}

}  // namespace rouse::detail
