#pragma once

#include <utility>

#include <rouse/core/future.hpp>

namespace rouse {

/// The future of `yield_now`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] YieldNow {
 public:
  Poll<void> poll(Context& cx) noexcept {
    if (std::exchange(yielded_, true)) return ready;
    cx.waker().wake_by_ref();
    return pending;
  }

 private:
  bool yielded_ = false;
};

/// Lets the tasks that are queued on this worker run first.
///
/// Errors: none.
///
/// Cancel safety: a cancelled call has no effect.
inline YieldNow yield_now() noexcept { return {}; }

/// The future of `yield_if_due`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] YieldIfDue {
 public:
  Poll<void> poll(Context& cx) noexcept {
    if (--cx.calls_until_reading_ >= 0 && !cx.poll_->is_interrupted->load(std::memory_order_relaxed)) [[likely]]
      return ready;
    cx.calls_until_reading_ = 0;
    if (yielded_ || !wake_if_due(cx)) return ready;
    yielded_ = true;
    return pending;
  }

 private:
  /// Reads the clock. Returns true, and has called the waker, if the poll has had its time.
  static bool wake_if_due(Context& cx) noexcept;

  bool yielded_ = false;
};

/// Yields if the task has computed for 100 µs since the first such call in this poll. Otherwise the call is nearly
/// free, so a loop that computes can make it at each step. In a simulation, the seed decides when it yields.
///
/// Errors: none.
///
/// Cancel safety: a cancelled call has no effect.
inline YieldIfDue yield_if_due() noexcept { return {}; }

}  // namespace rouse
