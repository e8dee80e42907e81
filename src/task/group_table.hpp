// The scheduling groups of one scheduler. Any thread may call any function.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <rouse/detail/task/task_state.hpp>
#include <rouse/runtime/group.hpp>

namespace rouse::detail {

class GroupTable;

struct GroupState {
  const GroupTable& table;
  const GroupIndex index;
  const std::string name;
  std::atomic<unsigned> shares;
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

 private:
  std::mutex adding_;
  std::atomic<std::size_t> size_ = 1;  ///< A write to this count publishes the entries below it.
  std::array<std::unique_ptr<GroupState>, GroupOptions::most_groups> groups_;
};

}  // namespace rouse::detail
