#include <rouse/detail/core/latch.hpp>

#include <mutex>
#include <utility>

namespace rouse::detail {

void Latch::open() noexcept {
  std::unique_lock guard(lock_);
  open_ = true;
  Waker waiter = std::move(waker_);
  guard.unlock();
  waiter.wake();
}

bool Latch::poll(const Waker& waker) noexcept {
  Waker replaced;
  const std::lock_guard guard(lock_);
  if (!open_ && !waker_.will_wake(waker)) replaced = std::exchange(waker_, waker);
  return open_;
}

}  // namespace rouse::detail
