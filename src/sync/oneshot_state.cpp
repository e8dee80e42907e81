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

void OneshotState::close_unless_full() noexcept {
  Locked locked(lock_);
  if (stage() == Stage::empty) change_stage(Stage::closed, locked);
}

// The value is destroyed now, and not with the state, since it may hold something that a task waits for.
void OneshotState::close_and_discard() noexcept {
  bool has_value = false;
  {
    Locked locked(lock_);
    has_value = stage() == Stage::full;
    change_stage(Stage::closed, locked);
  }
  if (has_value) destroy_value();
}

}  // namespace rouse::detail
