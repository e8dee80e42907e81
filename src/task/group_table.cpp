#include "task/group_table.hpp"

#include <limits>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/errors.hpp>

namespace rouse {
namespace {

static_assert(GroupOptions::most_groups - 1 <= std::numeric_limits<detail::GroupIndex>::max());

/// The group with the most shares can bank this much time, and the others less in proportion. A group needs some
/// credit, because a core may miss its tasks for a moment while they are on other cores.
constexpr std::chrono::nanoseconds most_credit = std::chrono::milliseconds(1);

/// Replaces the value with `change(value)`.
template <class Change>
void update_virtual_time(std::atomic<double>& time, Change change) noexcept {
  double old = time.load(std::memory_order_relaxed);
  while (change(old) != old && !time.compare_exchange_weak(old, change(old), std::memory_order_relaxed)) {
  }
}

unsigned checked_shares(unsigned shares) {
  if (shares == 0) detail::throw_usage_error("a group's shares are 0, so its tasks would never run: give it 1 or more");
  return shares;
}

}  // namespace

detail::GroupTable::GroupTable() {
  groups_[0] = std::make_unique<GroupState>(*this, GroupIndex{0}, "default", GroupOptions::default_shares);
}

Group detail::GroupTable::add(const GroupOptions& options, const std::function<void(const GroupState&)>& prepare) {
  const std::lock_guard guard(adding_);
  if (size_ == groups_.size()) {
    throw UsageError("a runtime has at most " + std::to_string(groups_.size()) +
                     " groups, which last as long as it does: make each group once, and keep its handle");
  }
  const auto index = static_cast<GroupIndex>(size_);
  groups_[index] =
      std::make_unique<GroupState>(*this, index, std::string(options.name), checked_shares(options.shares));
  prepare(*groups_[index]);
  ++size_;
  return handle(index);
}

// The group pays off what it has run in advance at its new rate, so that more shares take effect at once.
void detail::GroupTable::set_shares(GroupState& group, unsigned shares) const {
  const double ratio = static_cast<double>(group.shares.exchange(checked_shares(shares))) / shares;
  const double floor = floor_.load(std::memory_order_relaxed);
  update_virtual_time(group.virtual_time,
                      [&](double old) { return std::min(old, floor + std::max(old - floor, 0.0) * ratio); });
}

void detail::GroupTable::charge(GroupIndex index, std::chrono::nanoseconds time, double virtual_time_at_pick) noexcept {
  unsigned most_shares = 1;
  for (std::size_t other = 0, count = size(); other < count; ++other)
    most_shares = std::max(most_shares, groups_[other]->shares.load());
  const double floor = virtual_time_at_pick - static_cast<double>(most_credit.count()) / most_shares;
  update_virtual_time(floor_, [&](double old) { return std::max(old, floor); });

  GroupState& group = *groups_[index];
  const double added = static_cast<double>(time.count()) / group.shares;
  update_virtual_time(group.virtual_time,
                      [&](double old) { return std::max(old + added, floor_.load(std::memory_order_relaxed)); });
}

detail::GroupState& Group::state() const {
  if (!state_) detail::throw_usage_error("this Group is empty: it was moved from, or never came from Runtime::group()");
  return *state_;
}

std::string_view Group::name() const { return state().name; }

unsigned Group::shares() const { return state().shares; }

void Group::set_shares(unsigned shares) const { state().table.set_shares(state(), shares); }

}  // namespace rouse
