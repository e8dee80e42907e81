#include <rouse/core/waker.hpp>

namespace rouse::detail {

// Relaxed: the caller already holds a reference.
void CountedWakeable::retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }

void CountedWakeable::release() noexcept {
  // Pairs with itself: every holder's use comes before the deletion.
  if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
}

}  // namespace rouse::detail
