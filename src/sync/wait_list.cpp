#include <rouse/detail/sync/wait_list.hpp>

#include <memory>
#include <new>
#include <vector>

#include "thread/exit.hpp"

namespace rouse::detail {

struct Locked::Overflow {
  std::vector<Waker> wakers;
};

void Locked::wake_another_later(Waker waker) noexcept {
  if (!std::exchange(has_more_to_wake_, true)) {
    more_to_wake_ = nullptr;
    postponed_ = nullptr;
  }
  // Waking them in batches would mean coming back to a primitive that the first batch may have destroyed.
  try {
    if (!more_to_wake_) more_to_wake_ = new Overflow;
    more_to_wake_->wakers.push_back(std::move(waker));
  } catch (const std::bad_alloc&) {
    // NOLINTNEXTLINE(bugprone-use-after-move): a push_back that throws has not moved from it
    if (waker) WakerAccess::detach(std::move(waker))->wake_under_lock(postponed_);
  }
}

void Locked::do_chores() noexcept {
  const Waker dropped(to_drop_);
  Waker(to_wake_).wake();
  if (!has_more_to_wake_) return;
  if (const std::unique_ptr<Overflow> more(more_to_wake_); more) {
    for (Waker& waker : more->wakers) waker.wake();
  }
  CountedWakeable::wake_postponed(postponed_);
}

WaitList::~WaitList() {
  if (!is_empty() && !has_abandoned_tasks()) {
    fatal("a lock, event or channel was destroyed while a future still waits on it: it must outlive them");
  }
}

void WaitList::wait(Waiter& waiter, const Waker& waker, Locked& locked) noexcept {
  waiter.enrolled = true;
  waiter.set_waker(waker, locked);
  if (!waiter.is_linked()) push_back(waiter);
}

void WaitList::leave(Waiter& waiter) noexcept {
  waiter.enrolled = false;
  if (waiter.is_linked()) remove(waiter);
}

void WaitList::wake_all(Locked& locked) noexcept {
  while (Waiter* waiter = pop_front()) locked.wake_later(std::move(waiter->waker));
}

}  // namespace rouse::detail
