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

/// Lets the tasks that are queued on this worker run first. Cancel safety: a cancelled call has no effect.
inline YieldNow yield_now() noexcept { return {}; }

}  // namespace rouse
