#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>

namespace rouse {
namespace detail {
struct GroupState;
}

/// What a `Group` is made with.
struct GroupOptions {
  static constexpr unsigned default_shares = 1000;
  /// How many groups a runtime can have, with its default group.
  static constexpr std::size_t most_groups = 256;

  std::string_view name = {};  ///< Metrics, dumps and traces show this name. The group keeps a copy.
  unsigned shares = default_shares;
};

/// A scheduling group. The groups that have tasks ready divide the workers' time in proportion to their shares, and a
/// group that is alone gets all of it. A task stays in its group for life, and passes the group on to what it spawns
/// and forks.
///
/// This class is a handle, which any thread may copy and use, and which may outlive its runtime.
class Group {
 public:
  /// An empty handle, to be assigned to. In `SpawnOptions` it stands for the group of the spawning task.
  Group() noexcept = default;
  /// Not for users.
  explicit Group(std::shared_ptr<detail::GroupState> state) noexcept : state_(std::move(state)) {}

  /// The name that the group was made with.
  std::string_view name() const;
  /// The group's shares now.
  unsigned shares() const;
  /// Changes the group's shares, which takes effect at once.
  ///
  /// Errors: throws `UsageError` for 0.
  void set_shares(unsigned shares) const;

  bool operator==(const Group&) const noexcept = default;

 private:
  friend class GroupView;

  detail::GroupState& state() const;

  std::shared_ptr<detail::GroupState> state_;
};

/// Refers to a `Group` as a `std::string_view` refers to a string. `SpawnOptions` holds no `Group`, because g++ 12
/// destroys the members of an aggregate twice if the aggregate is written inside a `co_await` expression.
class GroupView {
 public:
  GroupView() noexcept = default;
  GroupView(const Group& group) noexcept : state_(group.state_.get()) {}

  /// Not for users.
  const detail::GroupState* state() const noexcept { return state_; }

 private:
  const detail::GroupState* state_ = nullptr;
};

/// The group of the current task.
///
/// Errors: throws `UsageError` outside a task.
Group current_group();

}  // namespace rouse
