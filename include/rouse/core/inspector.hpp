#pragma once

#include <source_location>
#include <string_view>

#include <rouse/detail/core/awaited.hpp>

namespace rouse {

/// Receives an async stack, outermost frame first. A future adds to the stack in its optional member `void
/// describe(Inspector&) const`. That member is never called during a poll, and may be called from any thread.
class Inspector {
 public:
  /// Adds a coroutine, and the `co_await` at which it is suspended.
  virtual void frame(std::string_view function, std::source_location line) = 0;
  /// Adds what the innermost future waits for, such as "a timer".
  virtual void waits_for(std::string_view what) = 0;
  /// Begins the stack of one of several futures that are awaited at once.
  virtual void enter_branch() = 0;
  /// Ends the stack that `enter_branch` began.
  virtual void leave_branch() = 0;

  /// Not for users. Does `waits_for`, and says which object the future waits on.
  virtual void waits_on(std::string_view what, const detail::Awaited&) { waits_for(what); }
  /// Not for users. The task owns this coroutine or fiber, and so holds the locks whose guards are in it.
  virtual void owns_frame(const void*) {}
  /// Not for users. The task has opened this scope.
  virtual void owns_scope(const void*) {}
  /// Not for users. The task is a child of this scope.
  virtual void is_child_of(const void*) {}
  /// Not for users. A timeout or a `select` may cancel the rest of the current branch.
  virtual void may_give_up() {}
  /// Not for users. True if only the innermost frame outside all branches is wanted, which takes no time to find.
  bool is_brief() const noexcept { return is_brief_; }

 protected:
  Inspector() = default;
  explicit Inspector(bool is_brief) noexcept : is_brief_(is_brief) {}
  ~Inspector() = default;

 private:
  bool is_brief_ = false;
};

/// Calls `future.describe(inspector)` if the future has such a member. A combinator calls this function for each future
/// that it holds.
template <class F>
void describe(const F& future, Inspector& inspector) {
  if constexpr (requires { future.describe(inspector); }) future.describe(inspector);
}

}  // namespace rouse
