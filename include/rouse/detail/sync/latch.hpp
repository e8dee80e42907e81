#pragma once

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/sync/waker_slot.hpp>

namespace rouse::detail {

/// A flag that any thread may set once, and that one future waits for.
class Latch {
 public:
  void open() noexcept;
  /// Returns true if the latch is open. Otherwise `waker` replaces any earlier waker, and `open` will call it.
  bool poll(const Waker& waker) noexcept;

 private:
  SpinLock lock_;
  bool open_ = false;
  WakerSlot waker_;
};

}  // namespace rouse::detail
