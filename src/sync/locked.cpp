#include <rouse/detail/sync/locked.hpp>

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// The blocks form a circle, so the newest one leads to the oldest.
struct Locked::Overflow : Pooled {
  /// This many wakers make a block of 512 bytes.
  static constexpr std::size_t capacity = 62;

  Overflow* next = this;
  std::size_t count = 0;
  std::array<Wakeable*, capacity> wakers;
};

// Waking in batches would need no memory, but the second batch would have to come back to a primitive that the first
// may have destroyed.
void Locked::wake_another_later(Wakeable* waker) noexcept {
  if (!waker) return;
  prepare_for_more();
  if (!more_to_wake_ || more_to_wake_->count == Overflow::capacity) [[unlikely]] {
    try {
      auto* added = new Overflow;
      if (more_to_wake_) added->next = std::exchange(more_to_wake_->next, added);
      more_to_wake_ = added;
    } catch (const std::bad_alloc&) {
      return waker->wake_under_lock(postponed_);
    }
  }
  more_to_wake_->wakers[more_to_wake_->count++] = waker;
}

void Locked::run_deferred() noexcept {
  const Waker dropped(to_drop_);
  Waker(to_wake_).wake();
  for (Overflow* next = more_to_wake_ ? std::exchange(more_to_wake_->next, nullptr) : nullptr; next;) {
    const std::unique_ptr<Overflow> block(std::exchange(next, next->next));
    for (Wakeable* waker : std::span(block->wakers).first(block->count)) waker->wake_and_release();
  }
  CountedWakeable::wake_postponed(postponed_);
}

}  // namespace rouse::detail
