// The waiters of a `Permits` that have not been woken. The lock of that `Permits` guards them.
//
// A release wakes the oldest waiters that want no more than it has made available. Waiters for one permit, as at a
// mutex or a channel, are in a plain `WaitList`. Waiters for more are in a treap, so that a release does not walk past
// the ones that it cannot serve. The treap is a search tree ordered by ticket and balanced by a hash of the ticket, in
// which each node records the least that any waiter in its subtree wants.
//
// The treap is kept beside `WaitList` because it is measurably cheaper. With 10,000 futures in `acquire(100)` on an
// empty semaphore, callgrind counts 245 instructions for an `add_permits(1)`. With all of them in the list it counts
// 80,000, which run under a spin lock (g++ 12 at -O3, x86-64).
#pragma once

#include <cstddef>
#include <limits>

#include <rouse/detail/sync/wait_list.hpp>

namespace rouse::detail {

/// A waiter that may want more than one permit. Its fields are uninitialised until it enters the tree.
struct WeightedWaiter : Waiter {
  WeightedWaiter* older;
  WeightedWaiter* younger;
  std::size_t least_wanted;  ///< The least `wants` in the subtree, this waiter included.
};

class WeightedWaitList {
 public:
  WeightedWaitList() noexcept = default;
  WeightedWaitList(const WeightedWaitList&) = delete;
  WeightedWaitList& operator=(const WeightedWaitList&) = delete;
  ~WeightedWaitList() {
    if (root_ == nullptr) return;
    root_->next = nullptr;
    wanting_one_.push_back(*root_);  // the list's destructor then reports the user's mistake
  }

  bool is_empty() const noexcept { return wanting_one_.is_empty() && root_ == nullptr; }

  /// Afterwards `waiter.is_linked()` is true, even if the waiter is in the tree.
  void add(Waiter& waiter) noexcept;
  void remove(Waiter& waiter) noexcept;
  /// The oldest waiter that wants no more than `count`, or null.
  Waiter* oldest(std::size_t count = std::numeric_limits<std::size_t>::max()) const noexcept {
    if (count == 0) return nullptr;
    return root_ ? oldest_of_both(count) : wanting_one_.front();
  }

  /// The list must not be empty.
  std::size_t least_wanted() const noexcept { return wanting_one_.is_empty() ? root_->least_wanted : 1; }

 private:
  [[gnu::cold]] Waiter* oldest_of_both(std::size_t count) const noexcept;

  WaitList wanting_one_;
  WeightedWaiter* root_ = nullptr;
};

}  // namespace rouse::detail
