// Tells the futures inside a drain whether the coroutine or fiber that awaits them is about to unwind.
//
// The `Context` carries that fact. But a user's combinator may give its children a fresh `Context(waker)`, which
// carries nothing, so the thread's `PollState` keeps a copy for such contexts.
#pragma once

#include <rouse/core/context.hpp>
#include <rouse/detail/core/override.hpp>

#include "thread/tls_context.hpp"

namespace rouse::detail {

/// Decides what `is_unwinding` answers for the futures that are polled with `context`, or with a fresh context, while
/// this object lives. The object must not span a fiber's wait.
class UnwindingScope {
 public:
  UnwindingScope(const Context& outer, bool value) noexcept
      : context(outer.with_unwinding(value)), on_thread_(tls_context.poll.is_unwinding, value) {}

  Context context;

 private:
  Override<bool> on_thread_;
};

}  // namespace rouse::detail
