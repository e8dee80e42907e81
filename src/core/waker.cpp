#include <rouse/core/waker.hpp>

namespace rouse::detail {

// The increment is relaxed and pairs with nothing, because the caller already holds a reference that keeps the object
// alive.
void CountedWakeable::retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }

void CountedWakeable::release() noexcept {
  // The decrement pairs with the decrements of the other references, so every thread's use of the object comes before
  // the deletion.
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

void CountedWakeable::wake_under_lock(CountedWakeable*& postponed) noexcept {
  if (postponed_wakes_.fetch_add(1) == 0) next_postponed_ = std::exchange(postponed, this);
}

void CountedWakeable::wake_postponed(CountedWakeable* first) noexcept {
  while (first) {
    CountedWakeable& target = *first;
    first = target.next_postponed_;
    // Once the count is reset, another thread may link the target into a list of its own.
    std::size_t references = target.postponed_wakes_.exchange(0);
    target.wake_by_ref();
    for (; references > 0; --references) target.release();
  }
}

}  // namespace rouse::detail
