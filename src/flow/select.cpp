#include <rouse/detail/flow/select.hpp>

#include <utility>

#include <rouse/detail/thread/report_here.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

bool SelectState::step(std::span<Branch* const> branches, Context& cx, bool cancel) noexcept {
  if (!winner_ && !cancel) {
    poll_round(branches, cx);
    if (!winner_) return false;
  }

  bool all_ended = true;
  for (std::size_t index = 0; index < branches.size(); ++index) {
    if (branches[index]->has_ended()) continue;
    if (branches[index]->take_turn(cx, true)) {
      note(*branches[index], index);
    } else {
      all_ended = false;
    }
  }
  return all_ended;
}

// A simulation cuts budgets short so that other tasks run in between, but a short budget must not make a branch lose.
// So the round pauses at a branch that was cut short, and at the next poll goes on from that branch with whole budgets.
void SelectState::poll_round(std::span<Branch* const> branches, Context& cx) noexcept {
  ThreadContext& here = thread_context();
  if (!is_paused_) {
    first_ = fair_ ? here.services.random_below(branches.size()) : 0;
    polled_ = 0;
  }
  if (entry_.must_yield(cx)) return;
  const bool skips_branches = polled_ > 0;
  const bool resumes = is_paused_;
  const Override in_select(here.poll.is_in_select, true);
  for (; polled_ < branches.size(); ++polled_) {
    const std::size_t index = (first_ + polled_) % branches.size();
    const BranchBudget budget(cx, resumes);
    if (branches[index]->poll(cx)) return note(*branches[index], index);
    is_paused_ = budget.was_cut_short();
    if (is_paused_) return;
  }
  // A branch that was polled before the pause may have been woken during the pause, and needs another round.
  if (skips_branches) cx.waker().wake_by_ref();
}

void SelectState::note(Branch& branch, std::size_t index) noexcept {
  std::exception_ptr exception = branch.take_exception();
  if (winner_) {
    if (exception) report_here(std::move(exception));
  } else if (exception || branch.has_value()) {
    winner_ = index;
    if (exception) winners_exception_.fail(std::move(exception));
  }
}

}  // namespace rouse::detail
