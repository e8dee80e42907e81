#pragma once

#include <utility>

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Decides whether a combinator has to yield before it polls any branch, because the combinator's own budget is gone.
class EntryCheck {
 public:
  /// Only the first poll yields, so that the combinator gets its turn even beside a future that always takes the whole
  /// budget. A later poll yields only if a simulation has given it no budget to share out.
  bool must_yield(Context& cx) noexcept {
    const bool is_first = !std::exchange(was_polled_, true);
    const PollState* poll = cx.poll_state();
    if (poll == nullptr || poll->budget > 0) [[likely]]
      return false;
    return (is_first || poll->branch_budget == 0) && !cx.spend_budget();
  }

 private:
  bool was_polled_ = false;
};

}  // namespace rouse::detail
