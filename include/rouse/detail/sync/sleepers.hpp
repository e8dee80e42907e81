// The waiters of `Permits` that have not been woken.
//
// A release wakes the oldest waiters whose wants it can meet. To find them without walking past all the others, those
// who want more than one permit are kept in a treap: a search tree by ticket, which a hash of the ticket keeps
// balanced, and in which each node knows the least that is wanted below it. The rest, which is everybody at a mutex or
// a channel, are in a plain list.
#pragma once

#include <cstddef>
#include <limits>

#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// A waiter that may want more than one permit. The fields are set when it enters the tree.
struct WeightedWaiter : Waiter {
  WeightedWaiter* older;
  WeightedWaiter* younger;
  std::size_t least_wanted;  ///< By this waiter or any below it.
};

class Sleepers {
 public:
  Sleepers() noexcept = default;
  Sleepers(const Sleepers&) = delete;
  Sleepers& operator=(const Sleepers&) = delete;
  ~Sleepers() {
    if (root_ != nullptr && wanting_one_.is_empty()) wanting_one_.push_back(*root_);  // so that the list complains
  }

  bool is_empty() const noexcept { return wanting_one_.is_empty() && root_ == nullptr; }

  /// Every sleeper counts as linked, in the tree too.
  void add(Waiter& waiter) noexcept;
  void remove(Waiter& waiter) noexcept;
  /// The oldest waiter that wants no more than `count`, or null.
  Waiter* oldest(std::size_t count = std::numeric_limits<std::size_t>::max()) const noexcept {
    if (count == 0) return nullptr;
    return root_ ? oldest_of_both(count) : wanting_one_.front();
  }

 private:
  [[gnu::cold]] Waiter* oldest_of_both(std::size_t count) const noexcept;

  WaitList wanting_one_;
  WeightedWaiter* root_ = nullptr;
};

}  // namespace rouse::detail
