#include <rouse/detail/core/locked.hpp>

#include <memory>
#include <new>
#include <vector>

namespace rouse::detail {

struct Locked::Overflow {
  std::vector<Waker> wakers;
};

void Locked::wake_another_later(Waker waker) noexcept {
  if (!std::exchange(has_more_to_wake_, true)) {
    more_to_wake_ = nullptr;
    postponed_ = nullptr;
  }
  // Batches of a fixed size would need no allocation, but the second batch would have to come back to a primitive that
  // the first may have destroyed.
  try {
    if (!more_to_wake_) more_to_wake_ = new Overflow;
    more_to_wake_->wakers.push_back(std::move(waker));
  } catch (const std::bad_alloc&) {
    // NOLINTNEXTLINE(bugprone-use-after-move): a push_back that throws has not moved from its argument
    if (waker) WakerAccess::detach(std::move(waker))->wake_under_lock(postponed_);
  }
}

void Locked::run_deferred() noexcept {
  const Waker dropped(to_drop_);
  Waker(to_wake_).wake();
  if (!has_more_to_wake_) return;
  if (const std::unique_ptr<Overflow> more(more_to_wake_); more) {
    for (Waker& waker : more->wakers) waker.wake();
  }
  CountedWakeable::wake_postponed(postponed_);
}

}  // namespace rouse::detail
