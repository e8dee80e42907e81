#pragma once

#include <source_location>
#include <string_view>

namespace rouse {

/// Receives an async stack, outermost frame first. A future adds to the stack in its optional member `void
/// describe(Inspector&) const`. That member is never called during a poll, and may be called from any thread.
class Inspector {
 public:
  /// Adds a coroutine, and the `co_await` at which it is suspended.
  virtual void frame(std::string_view function, std::source_location line) = 0;
  /// Adds what the innermost future waits for, such as "a timer".
  virtual void waits_for(std::string_view what) = 0;
  /// When several futures are awaited at once, `enter_branch` and `leave_branch` enclose the stack of each.
  virtual void enter_branch() = 0;
  virtual void leave_branch() = 0;

 protected:
  ~Inspector() = default;
};

/// Calls `future.describe(inspector)` if the future has such a member. A combinator calls this function for each future
/// that it holds.
template <class F>
void describe(const F& future, Inspector& inspector) {
  if constexpr (requires { future.describe(inspector); }) future.describe(inspector);
}

}  // namespace rouse
