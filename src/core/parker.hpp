#pragma once

#include <cstdint>

#include <rouse/detail/core/atomics.hpp>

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

  /// The same, but `wait` does the sleeping. False if that returned by itself.
  template <class Wait>
  bool park_in(Wait wait) noexcept {
    // Its release pairs with unpark(), whose caller needs what this thread sleeps in.
    const bool was_notified = state_.exchange(elsewhere, std::memory_order_acq_rel) == notified;
    if (!was_notified) wait();
    return state_.exchange(empty, std::memory_order_acquire) == notified || was_notified;
  }

  /// True if the thread is in `park_in`, and the caller must end that wait.
  bool unpark() noexcept {
    const std::uint32_t before = state_.exchange(notified, std::memory_order_acq_rel);
    if (before == asleep) futex_wake(state_);
    return before == elsewhere;
  }

 private:
  static constexpr std::uint32_t asleep = 0;
  static constexpr std::uint32_t empty = 1;
  static constexpr std::uint32_t notified = 2;
  static constexpr std::uint32_t elsewhere = 3;

  Atomic<std::uint32_t> state_{empty};
};

}  // namespace rouse::detail
