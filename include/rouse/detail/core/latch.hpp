#pragma once

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/spin_lock.hpp>

namespace rouse::detail {

/// A flag that any thread sets once, and one future waits for.
class Latch {
 public:
  void open() noexcept;
  /// True if it is open. If not, `waker` will be called when it is, in place of any earlier one.
  bool poll(const Waker& waker) noexcept;

 private:
  SpinLock lock_;
  bool open_ = false;
  Waker waker_;
};

}  // namespace rouse::detail
