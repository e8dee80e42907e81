#include <rouse/detail/flow/shield.hpp>

#include "coro/unwinding.hpp"

namespace rouse::detail {

bool poll_shielded(Branch& branch, Context& cx) noexcept {
  PollState& poll = poll_state_of(cx);
  const Override shielded(poll.shielded, true);
  const Override deadline(poll.deadline, no_deadline);
  UnwindingScope inside(cx, false);
  return branch.poll(inside.context);
}

}  // namespace rouse::detail
