#pragma once

#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/thread/block_until.hpp>

namespace rouse {

/// Runs `work` to its end on the calling thread, and returns its result. The thread is blocked while the work waits. No
/// runtime is needed, and timers work. If `work` is an lvalue, it is used in place and not moved.
///
/// Errors: throws the exception of `work`. Throws `UsageError` if called inside a task, a fiber or a simulation, unless
/// `block_in_place` encloses the call.
template <Work W>
WorkOutput<W> block_on(W&& work) {
  detail::refuse_misplaced_block_on();
  detail::BorrowingFutureOf<W&> future(work);
  detail::Outcome<WorkOutput<W>> outcome;
  detail::wait_in_place([&](Context& cx) { return outcome.poll(future, cx); }, nullptr);
  return static_cast<WorkOutput<W>>(outcome.take());
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void block_on(detail::NotWork);

}  // namespace rouse
