#pragma once

#include <source_location>
#include <string_view>

namespace rouse {

/// Receives an async stack, outermost first. A future adds to it with `void describe(Inspector&) const`, which is
/// optional, is never called during a poll, and may be called from any thread.
class Inspector {
 public:
  /// A coroutine, and the `co_await` that it is at.
  virtual void frame(std::string_view function, std::source_location line) = 0;
  /// What a leaf waits for, such as "a timer".
  virtual void waits_for(std::string_view what) = 0;
  /// These two enclose each of several futures that are waited on at once.
  virtual void enter_branch() = 0;
  virtual void leave_branch() = 0;

 protected:
  ~Inspector() = default;
};

/// Calls `future.describe(inspector)` if there is one. Combinators forward with this.
template <class F>
void describe(const F& future, Inspector& inspector) {
  if constexpr (requires { future.describe(inspector); }) future.describe(inspector);
}

}  // namespace rouse
