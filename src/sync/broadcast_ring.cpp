#include <rouse/detail/sync/broadcast_ring.hpp>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <stdexcept>
#include <utility>

#include <rouse/detail/sync/channel_end.hpp>

#include <rouse/detail/thread/thread_address.hpp>

namespace rouse::detail {

struct RingSlot {
  BroadcastRing::Block block;
  std::size_t receivers = 0;  ///< How many receivers are counted at this block.
};

/// The header only declares this type, so that users' programs do not pay for compiling a deque.
struct BroadcastRing::Slots : std::deque<RingSlot, PoolAllocator<RingSlot>>, Pooled {};

BroadcastRing::BroadcastRing(std::size_t capacity, bool keeps_latest, Layout layout, std::source_location made_at)
    : keeps_latest_(keeps_latest),
      slots_(std::make_unique<Slots>()),
      capacity_(capacity),
      layout_(layout),
      made_at_(made_at) {}

BroadcastRing::~BroadcastRing() = default;

std::shared_ptr<BroadcastRing> BroadcastRing::open(std::size_t capacity, bool keeps_latest, Layout layout,
                                                   std::source_location made_at) {
  if (capacity == 0) throw std::invalid_argument("a broadcast channel's capacity must be at least 1");
  return share_among_ends(make_pooled<BroadcastRing>(capacity, keeps_latest, layout, made_at), [](BroadcastRing& ring) {
    Locked locked(ring.lock_);
    ring.has_senders_ = false;
    ring.readers_.wake_all(locked);
  });
}

std::uint64_t BroadcastRing::block_of(std::uint64_t position) const noexcept {
  return position >> std::countr_zero(layout_.messages_in_a_block);
}

std::size_t& BroadcastRing::receivers_at(std::uint64_t block) noexcept {
  const std::uint64_t index = std::max(block, oldest_block_) - oldest_block_;
  return index == slots_->size() ? receivers_at_end_ : (*slots_)[index].receivers;
}

BroadcastRing::Block BroadcastRing::take_oldest() noexcept {
  RingSlot oldest = std::move(slots_->front());
  slots_->pop_front();
  receivers_at(++oldest_block_) += oldest.receivers;
  return std::move(oldest.block);
}

BroadcastRing::Block BroadcastRing::take_unreachable() noexcept {
  if (keeps_latest_ || oldest_block_ == block_of(published()) || slots_->front().receivers > 0) return nullptr;
  return take_oldest();
}

BroadcastRing::Cursor BroadcastRing::subscribe(const Cursor* beside) noexcept {
  const Locked locked(lock_);
  Cursor cursor = beside ? *beside : Cursor{.next = published(), .counted_at = block_of(published())};
  ++receivers_;
  ++receivers_at(cursor.counted_at);
  return cursor;
}

void BroadcastRing::unsubscribe(const Cursor& cursor) noexcept {
  {
    Locked locked(lock_);
    ROUSE_ASSERT(receivers_at(cursor.counted_at) > 0, "every receiver is counted at some block");
    --receivers_at(cursor.counted_at);
    if (--receivers_ == 0) close_waiters_.wake_all(locked);
  }
  // The blocks that only this receiver could reach are destroyed one at a time, each after the lock is released.
  for (;;) {
    Block unreachable;
    const Locked locked(lock_);
    unreachable = take_unreachable();
    if (!unreachable) return;
  }
}

[[gnu::always_inline]] inline Result<void> BroadcastRing::append(Block& own_block, const void* message,
                                                                 Locked& locked) {
  if (receivers_ == 0 && !keeps_latest_) return Errc::closed;
  const std::uint64_t position = published();
  const std::size_t place = position & (layout_.messages_in_a_block - 1);
  if (place == 0) {
    if (message) own_block = layout_.make_block();
    RingSlot& added = slots_->emplace_back();
    added.block.swap(own_block);
    added.receivers = std::exchange(receivers_at_end_, 0);
  }
  if (message) {
    auto* block = static_cast<std::byte*>(slots_->back().block.get());
    std::memcpy(block + place * layout_.message_size, message, layout_.message_size);
  }
  if (position >= capacity_ && block_of(position + 1 - capacity_) > oldest_block_) own_block = take_oldest();
  readers_.wake_all(locked);
  // This comes last, since a receiver that sees the message assumes that its waiter is out of the list.
  published_.store(position + 1, std::memory_order_release);
  if (receivers_ == 0) return Errc::closed;
  return {};
}

// A block that is refused or overwritten ends up in the parameter, which is destroyed after the lock is released.
Result<void> BroadcastRing::publish(Block own_block, const void* message) {
  Locked locked(lock_);
  return append(own_block, message, locked);
}

BroadcastRing::Modification::Modification(BroadcastRing& ring) : ring_(&ring) {
  const void* const self = this_threads_address();
  for (unsigned attempt = 0;; back_off(attempt++)) {
    const void* holder = nullptr;
    // The acquire pairs with the release in unlock().
    if (ring.modifier_.compare_exchange_strong(holder, self, std::memory_order_acquire)) break;
    if (holder == self) {
      throw_usage_error(
          "send_modify() was called during another on the same watch and thread, and would wait for ever");
    }
  }
  const Locked locked(ring.lock_);
  original_.next = ring.published();
  original_.block = ring.slots_->back().block;
}

// The release pairs with the acquire in the constructor.
void BroadcastRing::Modification::unlock() noexcept {
  if (ring_) std::exchange(ring_, nullptr)->modifier_.store(nullptr, std::memory_order_release);
}

Result<void> BroadcastRing::Modification::publish(Block own_block, const void* message) {
  BroadcastRing& ring = *ring_;
  Locked locked(ring.lock_);
  // The next modification needs the ring's lock to read the value. The wakers run last, so they too may modify.
  unlock();
  if (ring.published() != original_.next) return {};
  return ring.append(own_block, message, locked);
}

Errc BroadcastRing::read_with_lock(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept {
  Block unreachable;
  Locked locked(lock_);
  const std::uint64_t unread = published() - cursor.next;
  if (unread == 0 && has_senders_) {
    if (waiter) readers_.wait(*waiter, waker, locked);
    return Errc::empty;
  }
  if (waiter) readers_.leave(*waiter);
  if (unread == 0) return Errc::closed;
  if (unread > capacity_) {
    cursor.missed = unread - capacity_;
    cursor.next += cursor.missed;
    if (!skip) return Errc::lagged;
  }
  read_at(cursor, cursor.next);
  unreachable = take_unreachable();
  return Errc();
}

void BroadcastRing::read_latest_with_lock(Cursor& cursor) noexcept {
  const Locked locked(lock_);
  ROUSE_ASSERT(keeps_latest_ && !slots_->empty(), "a watch channel always holds a value");
  read_at(cursor, published() - 1);
}

// A block that the cursor still has holds plain data, so it may be dropped under the lock.
void BroadcastRing::read_at(Cursor& cursor, std::uint64_t position) noexcept {
  ROUSE_ASSERT(block_of(position) >= oldest_block_, "a message within the capacity stays until it has been read");
  ROUSE_ASSERT(receivers_at(cursor.counted_at) > 0, "every receiver is counted at some block");
  cursor.block = (*slots_)[block_of(position) - oldest_block_].block;
  cursor.block_end = (position | (layout_.messages_in_a_block - 1)) + 1;
  cursor.next = position + 1;
  --receivers_at(std::exchange(cursor.counted_at, block_of(cursor.next)));
  ++receivers_at(cursor.counted_at);
}

std::size_t BroadcastRing::receiver_count() const noexcept {
  const Locked locked(lock_);
  return receivers_;
}

bool BroadcastRing::is_closed() const noexcept { return receiver_count() == 0; }

bool BroadcastRing::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  receivers_ == 0 ? close_waiters_.leave(waiter) : close_waiters_.wait(waiter, waker, locked);
  return receivers_ == 0;
}

void BroadcastRing::withdraw_reader(Waiter& waiter) noexcept {
  const Locked locked(lock_);
  readers_.leave(waiter);
}

void BroadcastRing::withdraw(Waiter& close_waiter) noexcept {
  const Locked locked(lock_);
  close_waiters_.leave(close_waiter);
}

}  // namespace rouse::detail
