#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace rouse::detail {

/// How long a core has been awake. All accesses are relaxed, since this is only a measurement.
class BusyTime {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // The thread that has the core calls these two in turn.
  void resume(TimePoint now) noexcept { add(-now.time_since_epoch()); }
  void pause(TimePoint now) noexcept { add(now.time_since_epoch()); }

  /// From any thread. The total never shrinks, even if an earlier reader counted past a `pause` that it had not seen.
  std::chrono::nanoseconds total() const noexcept {
    std::chrono::nanoseconds sum(sum_.load(std::memory_order_relaxed));
    if (sum.count() < 0) sum += std::chrono::steady_clock::now().time_since_epoch();
    std::int64_t shown = shown_.load(std::memory_order_relaxed);
    while (shown < sum.count() && !shown_.compare_exchange_weak(shown, sum.count(), std::memory_order_relaxed)) {
    }
    return std::max(sum, std::chrono::nanoseconds(shown));
  }

 private:
  void add(std::chrono::nanoseconds change) noexcept {
    sum_.store(sum_.load(std::memory_order_relaxed) + change.count(), std::memory_order_relaxed);
  }

  /// The sum of the pauses' timestamps, minus the sum of the resumes' timestamps. It is negative while the core is
  /// awake.
  std::atomic<std::int64_t> sum_ = 0;
  mutable std::atomic<std::int64_t> shown_ = 0;  ///< The largest total that a reader has been given.
};

}  // namespace rouse::detail
