#include "task/group_table.hpp"

#include <limits>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/errors.hpp>

namespace rouse {
namespace {

static_assert(GroupOptions::most_groups - 1 <= std::numeric_limits<detail::GroupIndex>::max());

unsigned checked_shares(unsigned shares) {
  if (shares == 0) detail::throw_usage_error("a group's shares are 0, so its tasks would never run: give it 1 or more");
  return shares;
}

}  // namespace

detail::GroupTable::GroupTable() {
  groups_[0].reset(new GroupState{*this, 0, "default", GroupOptions::default_shares});
}

Group detail::GroupTable::add(const GroupOptions& options, const std::function<void(const GroupState&)>& prepare) {
  const std::lock_guard guard(adding_);
  if (size_ == groups_.size()) {
    throw UsageError("a runtime has at most " + std::to_string(groups_.size()) +
                     " groups, which last as long as it does: make each group once, and keep its handle");
  }
  const auto index = static_cast<GroupIndex>(size_);
  groups_[index].reset(new GroupState{*this, index, std::string(options.name), checked_shares(options.shares)});
  prepare(*groups_[index]);
  ++size_;
  return handle(index);
}

detail::GroupState& Group::state() const {
  if (!state_) detail::throw_usage_error("this Group is empty: it was moved from, or never came from Runtime::group()");
  return *state_;
}

std::string_view Group::name() const { return state().name; }

unsigned Group::shares() const { return state().shares; }

void Group::set_shares(unsigned shares) const { state().shares = checked_shares(shares); }

}  // namespace rouse
