#include <rouse/detail/flow/join.hpp>

namespace rouse::detail {

bool join_step(std::span<Branch* const> branches, AllOrNothing& rule, Context& cx) noexcept {
  const bool draining = rule.is_giving_up();
  bool all_ended = true;
  for (Branch* branch : branches) {
    if (branch->has_ended()) continue;
    if (!branch->take_turn(cx, draining)) {
      all_ended = false;
      continue;
    }
    rule.note(*branch);
    if (rule.is_giving_up() != draining) return join_step(branches, rule, cx);
  }
  return all_ended;
}

}  // namespace rouse::detail
