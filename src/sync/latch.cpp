#include <rouse/detail/sync/latch.hpp>

namespace rouse::detail {

void Latch::open() noexcept {
  Locked locked(lock_);
  open_ = true;
  waker_.wake(locked);
}

bool Latch::poll(const Waker& waker) noexcept {
  Locked locked(lock_);
  if (!open_) waker_.set(waker, locked);
  return open_;
}

}  // namespace rouse::detail
