#include <rouse/detail/sync/oneshot_state.hpp>

namespace rouse::detail {

bool OneshotState::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  const bool is_closed = stage() != Stage::empty;
  is_closed ? waiters_.leave(waiter) : waiters_.wait(waiter, waker, locked);
  return is_closed;
}

void OneshotState::withdraw(Waiter& waiter) noexcept {
  const Locked locked(lock_);
  waiters_.leave(waiter);
}

OneshotState::Stage OneshotState::close(bool takes_value) noexcept {
  Locked locked(lock_);
  const Stage before = stage();
  if (before == Stage::empty || takes_value) advance(Stage::closed, locked);
  return before;
}

}  // namespace rouse::detail
