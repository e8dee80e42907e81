// How combinators share out the budget of a poll.
//
// Each branch gets a whole budget of its own. A busy branch therefore cannot starve another, however the two are
// nested, and what a branch answers does not depend on what ran before it. The combinator's own budget is charged for
// what its branches spend, and a combinator whose budget is gone yields before its first poll, so a loop of combinators
// yields too. The same rules apply to the time slice that `parallel` has in place of a budget.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <rouse/core/context.hpp>
#include <rouse/detail/core/entry_check.hpp>

namespace rouse {

/// Gives a context a fresh budget for as long as this object lives. In a combinator of your own, make a `BranchBudget`
/// around each poll or drain of a branch. Also start the combinator's first poll with `spend_budget()`, or a loop over
/// the combinator would never yield.
class BranchBudget {
 public:
  /// Grants the budget. Inside a `select`, even a simulation grants a whole budget, because an extra poll of the other
  /// branches could change which branch wins.
  explicit BranchBudget(const Context& cx) noexcept
      : BranchBudget(cx, cx.poll_state() != nullptr && cx.poll_state()->is_in_select) {}

  /// Not for users. Unless `must_be_whole` is true, a simulation may grant less than a whole budget, both to this
  /// branch and to the branches inside it.
  BranchBudget(const Context& cx, bool must_be_whole) noexcept : poll_(cx.poll_state()) {
    if (poll_ == nullptr) return;
    outer_branch_budget_ = poll_->branch_budget;
    granted_ = poll_->branch_budget = must_be_whole ? detail::poll_budget : outer_branch_budget_;
    outer_ = std::exchange(poll_->budget, granted_);
    if (!poll_->shares_slice) outer_slice_end_ = std::exchange(poll_->slice_end, 0);
  }

  BranchBudget(const BranchBudget&) = delete;
  BranchBudget& operator=(const BranchBudget&) = delete;

  ~BranchBudget() {
    if (poll_ == nullptr) return;
    poll_->budget = was_cut_short() ? -1 : std::max(outer_ - granted_ + std::max(poll_->budget, 0), 0);
    poll_->branch_budget = outer_branch_budget_;
    if (outer_slice_end_ == 0) [[likely]]
      return;
    // If the branch began its time slice after the outer slice had ended, the poll has used up its time.
    const std::int64_t own_slice_end = std::exchange(poll_->slice_end, outer_slice_end_);
    if (own_slice_end - detail::slice_nanoseconds >= outer_slice_end_) {
      poll_->budget = std::min(poll_->budget, 0);
    }
  }

  /// Not for users. Returns true if the branch ran out of a budget that a simulation had made smaller than a real
  /// budget.
  bool was_cut_short() const noexcept {
    return poll_ != nullptr && granted_ < detail::poll_budget && poll_->budget < 0;
  }

 private:
  detail::PollState* poll_;
  int granted_ = 0;
  int outer_ = 0;
  int outer_branch_budget_ = 0;
  std::int64_t outer_slice_end_ = 0;
};

}  // namespace rouse
