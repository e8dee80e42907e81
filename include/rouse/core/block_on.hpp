#pragma once

#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/outcome.hpp>

namespace rouse {
namespace detail {

/// Throws `UsageError` inside a task, where waiting would block a worker that may be the only one.
void refuse_to_block_a_worker(const char* call, const char* instead);

/// Calls `step` until it returns true, and sleeps between calls until its waker is used.
void block_until(bool (*step)(void*, Context&), void* state);

template <class Step>
void block_until(Step step) {
  block_until([](void* state, Context& cx) -> bool { return (*static_cast<Step*>(state))(cx); }, &step);
}

}  // namespace detail

/// Runs `work` to its end on this thread, which sleeps while it waits. It needs no runtime, and timers work. An lvalue
/// is used in place. Throws `UsageError` inside a task.
template <Work W>
WorkOutput<W> block_on(W&& work) {
  detail::refuse_to_block_a_worker("rouse::block_on()", "co_await the future");
  detail::BorrowingFutureOf<W&> future(work);
  detail::Outcome<WorkOutput<W>> outcome;
  detail::block_until([&](Context& cx) { return outcome.poll(future, cx); });
  return static_cast<WorkOutput<W>>(outcome.take());
}

}  // namespace rouse
