// One thread at a time may park in a parker. Any thread may unpark it.
#pragma once

#include <cstdint>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// Lets a thread sleep until another thread unparks it. An `unpark` that comes before the `park` is remembered, so it
/// is never lost. Several such calls count as one.
class Parker {
 public:
  /// Sleeps on a futex. Returns true if the thread was unparked, and false if the deadline came first.
  bool park(WakeTime deadline = {}) noexcept {
    // Both acquires pair with the release in unpark(). The subtraction turns `notified` into `empty`, and `empty` into
    // `parked_on_futex`.
    const std::uint32_t before = state_.fetch_sub(1, std::memory_order_acquire);
    ROUSE_ASSERT(before == empty || before == notified, "one thread at a time parks in a parker");
    if (before == notified) return true;
    while (futex_wait(state_, parked_on_futex, deadline) && state_.load(std::memory_order_relaxed) == parked_on_futex) {
    }
    return state_.exchange(empty, std::memory_order_acquire) == notified;
  }

  /// Sleeps by calling `wait`, as a worker does in epoll. Returns true if the thread was unparked, and false if `wait`
  /// returned for a reason of its own.
  template <class Wait>
  bool park_in(Wait wait) noexcept {
    // The release pairs with the acquire in unpark(), whose caller must see the object that this thread waits in.
    const bool was_notified = state_.exchange(parked_in_wait, std::memory_order_acq_rel) == notified;
    if (!was_notified) wait();
    return state_.exchange(empty, std::memory_order_acquire) == notified || was_notified;
  }

  /// For a thread that returns to a host's loop, which waits on its behalf. Until `end_wait`, the thread counts as
  /// being in `park_in`. Returns false if it has been unparked already. Neither call consumes an `unpark`.
  bool begin_wait() noexcept {
    std::uint32_t before = empty;
    return state_.compare_exchange_strong(before, parked_in_wait);
  }
  void end_wait() noexcept {
    std::uint32_t before = parked_in_wait;
    state_.compare_exchange_strong(before, empty);
  }

  /// Returns true if the thread is in `park_in`. The caller must then make its `wait` return.
  bool unpark() noexcept {
    const std::uint32_t before = state_.exchange(notified, std::memory_order_acq_rel);
    if (before == parked_on_futex) futex_wake(state_);
    return before == parked_in_wait;
  }

 private:
  static constexpr std::uint32_t parked_on_futex = 0;
  static constexpr std::uint32_t empty = 1;
  static constexpr std::uint32_t notified = 2;
  static constexpr std::uint32_t parked_in_wait = 3;

  Atomic<std::uint32_t> state_{empty};
};

}  // namespace rouse::detail
