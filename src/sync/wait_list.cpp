#include <rouse/detail/sync/wait_list.hpp>

#include "thread/exit.hpp"

namespace rouse::detail {

WaitList::~WaitList() {
  if (!is_empty() && !has_abandoned_tasks()) {
    fatal("a lock, event or channel was destroyed while a future still waits on it: it must outlive them");
  }
}

void WaitList::wait(Waiter& waiter, const Waker& waker, Locked& locked) noexcept {
  ROUSE_ASSERT(waiter.is_waiting || !waiter.is_linked(), "a waiter that is not waiting is in no list");
  waiter.is_waiting = true;
  waiter.waker.set(waker, locked);
  if (!waiter.is_linked()) push_back(waiter);
}

void WaitList::leave(Waiter& waiter) noexcept {
  waiter.is_waiting = false;
  if (waiter.is_linked()) remove(waiter);
}

void WaitList::wake_all(Locked& locked) noexcept {
  while (Waiter* waiter = pop_front()) waiter->waker.wake(locked);
}

}  // namespace rouse::detail
