#include <rouse/detail/flow/branch.hpp>

#include <string>

#include <rouse/detail/thread/report_here.hpp>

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
  if (branch.has_ended() || inspector.is_brief()) return;
  inspector.enter_branch();
  branch.describe(inspector);
  inspector.leave_branch();
}

}  // namespace rouse::detail
