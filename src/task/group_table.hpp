// The scheduling groups of one scheduler. Any thread may call any function.
//
// A group's virtual time is the time for which it has run, on all cores together, divided by its shares. A core runs
// the group with the least virtual time among those that have tasks. A group that has nothing to run would fall behind
// and bank credit, so no virtual time counts as less than a floor, which follows the groups that do run.
//
// The virtual times only steer the cores' choices, so their accesses are relaxed.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <rouse/detail/task/task_state.hpp>
#include <rouse/runtime/group.hpp>

namespace rouse::detail {

class GroupTable;

struct alignas(cache_line) GroupState {
  GroupTable& table;
  const GroupIndex index;
  const std::string name;
  std::atomic<unsigned> shares;
  std::atomic<double> virtual_time = 0;
};

/// Groups are never removed, so a task needs to hold only its group's index. Each `Group` keeps the table alive.
class GroupTable : public std::enable_shared_from_this<GroupTable> {
 public:
  /// The table begins with the default group, whose index is 0.
  GroupTable();

  /// Calls `prepare` before any other thread can know of the group. If anything throws, no group is added.
  Group add(const GroupOptions& options, const std::function<void(const GroupState&)>& prepare);

  std::size_t size() const noexcept { return size_; }
  const GroupState& operator[](std::size_t index) const noexcept { return *groups_[index]; }
  Group handle(GroupIndex index) noexcept { return Group({shared_from_this(), groups_[index].get()}); }
  void set_shares(GroupState& group, unsigned shares) const;

  /// The group's virtual time, if it had run for `unreported` more.
  double virtual_time(GroupIndex index, std::chrono::nanoseconds unreported) const noexcept {
    const GroupState& group = *groups_[index];
    return std::max(
        group.virtual_time.load(std::memory_order_relaxed) + static_cast<double>(unreported.count()) / group.shares,
        floor_.load(std::memory_order_relaxed));
  }
  /// Adds `time` to a group that was picked when its virtual time was `virtual_time_at_pick`.
  void charge(GroupIndex index, std::chrono::nanoseconds time, double virtual_time_at_pick) noexcept;

 private:
  std::mutex adding_;
  std::atomic<std::size_t> size_ = 1;  ///< A write to this count publishes the entries below it.
  std::array<std::unique_ptr<GroupState>, GroupOptions::most_groups> groups_;
  alignas(cache_line) std::atomic<double> floor_ = 0;
};

}  // namespace rouse::detail
