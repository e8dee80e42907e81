#pragma once

#include <cstdint>

#include <rouse/core/atomics.hpp>

namespace rouse::detail {

/// Lets one thread sleep until another says so. An `unpark` that comes first is remembered, so none is lost; several
/// count as one.
class Parker {
 public:
  /// True if it was unparked, false if the deadline came first.
  bool park(WakeTime deadline = {}) noexcept {
    // Both acquires pair with the release in unpark(). The subtraction turns notified into empty, or empty into asleep.
    if (state_.fetch_sub(1, std::memory_order_acquire) == notified) return true;
    while (futex_wait(state_, asleep, deadline) && state_.load(std::memory_order_relaxed) == asleep) {
    }
    return state_.exchange(empty, std::memory_order_acquire) == notified;
  }

  void unpark() noexcept {
    if (state_.exchange(notified, std::memory_order_release) == asleep) futex_wake(state_);
  }

 private:
  static constexpr std::uint32_t asleep = 0;
  static constexpr std::uint32_t empty = 1;
  static constexpr std::uint32_t notified = 2;

  Atomic<std::uint32_t> state_{empty};
};

}  // namespace rouse::detail
