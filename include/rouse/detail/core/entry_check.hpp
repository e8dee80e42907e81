#pragma once

#include <utility>

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Says whether a combinator has to yield before it polls any branch, because its own budget is gone.
class EntryCheck {
 public:
  /// Only the first poll yields, so that the combinator gets its turn even beside a future that always takes the whole
  /// budget. The exception is a poll to which a simulation has given nothing to share out.
  bool must_yield(Context& cx) noexcept {
    const bool is_first = !std::exchange(was_polled_, true);
    const PollState* executor = cx.poll_state();
    if (executor == nullptr || executor->budget > 0) [[likely]]
      return false;
    return (is_first || executor->branch_budget == 0) && !cx.spend_budget();
  }

 private:
  bool was_polled_ = false;
};

}  // namespace rouse::detail
