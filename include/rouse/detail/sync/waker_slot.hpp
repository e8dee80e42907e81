#pragma once

#include <memory>
#include <utility>

#include <rouse/core/waker.hpp>
#include <rouse/detail/sync/locked.hpp>

namespace rouse::detail {

/// Holds the waker of one waiting future. The lock of the object that the future waits on guards the slot, and every
/// member function is called with that lock held. No waker is woken or dropped until the lock is released.
class WakerSlot {
 public:
  /// Stores a clone of `waker` in place of the previous waker, unless both wake the same thing.
  void set(const Waker& waker, Locked& locked) noexcept {
    if (waker_.will_wake(waker)) return;
    if (waker_) [[unlikely]]
      clear(locked);
    std::construct_at(&waker_, waker);  // An assignment would compare the wakers again, and drop an empty one.
  }

  /// Empties the slot and wakes its waker, if it has one.
  void wake(Locked& locked) noexcept { locked.wake_later(std::move(waker_)); }

  /// Empties the slot without a wake.
  void clear(Locked& locked) noexcept { locked.drop_later(std::move(waker_)); }

  /// Empties the slot, for a caller that has more to do between releasing the lock and the wake.
  Waker take() noexcept { return std::move(waker_); }

 private:
  Waker waker_;
};

}  // namespace rouse::detail
