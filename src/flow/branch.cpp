#include <rouse/flow/branch.hpp>

#include <string>

#include <rouse/flow/join.hpp>
#include <rouse/flow/select.hpp>
#include <rouse/flow/shield.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

void AllOrNothing::note(Branch& branch) noexcept {
  if (branch.has_value()) return;
  note_cancelled();
  if (std::exception_ptr exception = branch.take_exception()) fail(std::move(exception));
}

void AllOrNothing::fail(std::exception_ptr exception) noexcept {
  give_up();
  if (failure_) return report_here(std::move(exception));
  failure_ = std::move(exception);
}

void AllOrNothing::report_failure() noexcept { report_here(failure_); }

void throw_polled_after_end(const char* combinator) {
  throw UsageError(std::string("a ") + combinator + " was polled again after it had finished or been cancelled");
}

void describe_as_branch(const Branch& branch, Inspector& inspector) {
  if (branch.has_ended()) return;
  inspector.enter_branch();
  branch.describe(inspector);
  inspector.leave_branch();
}

bool join_step(std::span<Branch* const> branches, std::size_t first, AllOrNothing& rule, Context& cx) noexcept {
  const bool draining = rule.is_giving_up();
  bool all_ended = true;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    Branch& branch = *branches[(first + i) % branches.size()];
    if (branch.has_ended()) continue;
    if (!branch.advance(cx, draining)) {
      all_ended = false;
      continue;
    }
    rule.note(branch);
    if (rule.is_giving_up() != draining) return join_step(branches, 0, rule, cx);
  }
  return all_ended;
}

bool Contest::step(std::span<Branch* const> branches, Context& cx, bool cancel) noexcept {
  if (!winner_ && !cancel) {
    const std::size_t first = fair_ ? ambient().random_below(branches.size()) : 0;
    for (std::size_t i = 0; i < branches.size() && !winner_; ++i) {
      const std::size_t index = (first + i) % branches.size();
      if (branches[index]->poll(cx)) note(*branches[index], index);
    }
    if (!winner_) return false;
  }

  bool all_ended = true;
  for (std::size_t index = 0; index < branches.size(); ++index) {
    if (branches[index]->has_ended()) continue;
    if (branches[index]->drain(cx)) {
      note(*branches[index], index);
    } else {
      all_ended = false;
    }
  }
  return all_ended;
}

void Contest::note(Branch& branch, std::size_t index) noexcept {
  std::exception_ptr exception = branch.take_exception();
  if (winner_) {
    if (exception) report_here(std::move(exception));
  } else if (exception || branch.has_value()) {
    winner_ = index;
    if (exception) thrown_.fail(std::move(exception));
  }
}

bool poll_shielded(Branch& branch, Context& cx) noexcept {
  Ambient& here = ambient();
  const Override shielded(here.shielded, true);
  const Override unwinding(here.unwinding, false);
  return branch.poll(cx);
}

}  // namespace rouse::detail
