#pragma once

#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/thread/block_until.hpp>

namespace rouse {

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
