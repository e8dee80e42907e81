#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

namespace rouse::detail {

/// How long a worker has been awake. Its accesses are relaxed: it is only a measurement.
class BusyTime {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // The worker calls these two in turn.
  void resume(TimePoint now) noexcept { add(-now.time_since_epoch()); }
  void pause(TimePoint now) noexcept { add(now.time_since_epoch()); }

  /// From any thread. It never shrinks, although a reader's clock may be ahead of a `pause` that it does not see yet.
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

  std::atomic<std::int64_t> sum_ = 0;  ///< Negative while it is awake: the present is then still to be added.
  mutable std::atomic<std::int64_t> shown_ = 0;
};

}  // namespace rouse::detail
