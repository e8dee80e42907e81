#include <rouse/detail/sync/broadcast_ring.hpp>

#include <algorithm>
#include <deque>
#include <stdexcept>

namespace rouse::detail {

struct RingSlot {
  BroadcastRing::Message message;
  std::size_t receivers = 0;  ///< How many receivers would read this message next.
};

/// The header only declares this type, so that users' programs do not pay for compiling a deque.
struct BroadcastRing::Slots : std::deque<RingSlot> {};

BroadcastRing::BroadcastRing(std::size_t capacity, bool keeps_latest)
    : keeps_latest_(keeps_latest), capacity_(capacity), slots_(std::make_unique<Slots>()) {}

BroadcastRing::~BroadcastRing() = default;

std::uint64_t BroadcastRing::oldest() const noexcept { return published_ - slots_->size(); }

std::shared_ptr<BroadcastRing> BroadcastRing::open(std::size_t capacity, bool keeps_latest) {
  if (capacity == 0) throw std::invalid_argument("a broadcast channel's capacity must be at least 1");
  return share_among_ends(std::make_shared<BroadcastRing>(capacity, keeps_latest), [](BroadcastRing& ring) {
    Locked locked(ring.lock_);
    ring.has_senders_ = false;
    ring.readers_.wake_all(locked);
  });
}

std::size_t& BroadcastRing::receivers_at(std::uint64_t position) noexcept {
  position = std::max(position, oldest());
  return position == published_ ? receivers_at_end_ : (*slots_)[position - oldest()].receivers;
}

void BroadcastRing::move_cursor(Cursor& cursor, std::uint64_t position) noexcept {
  ROUSE_ASSERT(receivers_at(cursor.next) > 0, "every receiver is counted at its position");
  --receivers_at(std::exchange(cursor.next, position));
  ++receivers_at(position);
}

BroadcastRing::Message BroadcastRing::take_unreachable() noexcept {
  if (keeps_latest_ || slots_->empty() || slots_->front().receivers > 0) return nullptr;
  Message message = std::move(slots_->front().message);
  slots_->pop_front();
  return message;
}

BroadcastRing::Cursor BroadcastRing::subscribe(const Cursor* beside) noexcept {
  const Locked locked(lock_);
  const Cursor cursor = beside ? *beside : Cursor{.next = published_};
  ++receivers_;
  ++receivers_at(cursor.next);
  return cursor;
}

void BroadcastRing::unsubscribe(const Cursor& cursor) noexcept {
  {
    Locked locked(lock_);
    ROUSE_ASSERT(receivers_at(cursor.next) > 0, "every receiver is counted at its position");
    --receivers_at(cursor.next);
    if (--receivers_ == 0) close_waiters_.wake_all(locked);
  }
  // The messages that only this receiver could reach are destroyed one at a time, each after the lock is released.
  for (;;) {
    Message unreachable;
    const Locked locked(lock_);
    unreachable = take_unreachable();
    if (!unreachable) return;
  }
}

// A message that is refused or overwritten ends up in the parameter, which is destroyed after the lock is released.
Result<void> BroadcastRing::publish(Message message) {
  Locked locked(lock_);
  if (receivers_ == 0 && !keeps_latest_) return Errc::closed;
  RingSlot& added = slots_->emplace_back();
  added.message.swap(message);
  added.receivers = std::exchange(receivers_at_end_, 0);
  ++published_;
  if (slots_->size() > capacity_) {
    message = std::move((*slots_)[0].message);
    (*slots_)[1].receivers += (*slots_)[0].receivers;
    slots_->pop_front();
  }
  readers_.wake_all(locked);
  if (receivers_ == 0) return Errc::closed;
  return {};
}

Result<BroadcastRing::Message> BroadcastRing::read(Cursor& cursor, bool skip, Waiter* waiter,
                                                   const Waker& waker) noexcept {
  Message unreachable;
  Locked locked(lock_);
  if (cursor.next == published_ && has_senders_) {
    if (waiter) readers_.wait(*waiter, waker, locked);
    return Errc::empty;
  }
  if (waiter) readers_.leave(*waiter);
  if (cursor.next == published_) return Errc::closed;
  if (cursor.next < oldest()) {
    cursor.missed = oldest() - std::exchange(cursor.next, oldest());
    if (!skip) return Errc::lagged;
  }
  Message message = (*slots_)[cursor.next - oldest()].message;
  move_cursor(cursor, cursor.next + 1);
  unreachable = take_unreachable();
  return message;
}

BroadcastRing::Message BroadcastRing::latest(Cursor& cursor) noexcept {
  const Locked locked(lock_);
  ROUSE_ASSERT(keeps_latest_ && !slots_->empty(), "a watch channel always holds a value");
  move_cursor(cursor, published_);
  return slots_->back().message;
}

bool BroadcastRing::has_unread(const Cursor& cursor) const noexcept {
  const Locked locked(lock_);
  return cursor.next != published_;
}

bool BroadcastRing::is_closed() const noexcept {
  const Locked locked(lock_);
  return receivers_ == 0;
}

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
