#include <rouse/detail/sync/broadcast_ring.hpp>

#include <algorithm>
#include <stdexcept>

namespace rouse::detail {

std::shared_ptr<Feed> Feed::open(std::size_t capacity, bool keeps_latest) {
  if (capacity == 0) throw std::invalid_argument("a broadcast channel's capacity must be at least 1");
  return lease(std::make_shared<Feed>(capacity, keeps_latest), [](Feed& feed) {
    Locked locked(feed.lock_);
    feed.has_senders_ = false;
    feed.readers_.wake_all(locked);
  });
}

std::size_t& Feed::receivers_at(std::uint64_t position) noexcept {
  position = std::max(position, oldest());
  return position == published_ ? receivers_at_end_ : slots_[position - oldest()].receivers;
}

void Feed::move_cursor(Cursor& cursor, std::uint64_t position) noexcept {
  --receivers_at(std::exchange(cursor.next, position));
  ++receivers_at(position);
}

Feed::Item Feed::take_unreachable() noexcept {
  if (keeps_latest_ || slots_.empty() || slots_.front().receivers > 0) return nullptr;
  Item item = std::move(slots_.front().item);
  slots_.pop_front();
  return item;
}

Feed::Cursor Feed::subscribe(const Cursor* beside) noexcept {
  const Locked locked(lock_);
  const Cursor cursor = beside ? *beside : Cursor{.next = published_};
  ++receivers_;
  ++receivers_at(cursor.next);
  return cursor;
}

void Feed::unsubscribe(const Cursor& cursor) noexcept {
  {
    Locked locked(lock_);
    --receivers_at(cursor.next);
    if (--receivers_ == 0) close_waiters_.wake_all(locked);
  }
  for (;;) {
    Item unreachable;
    const Locked locked(lock_);
    unreachable = take_unreachable();
    if (!unreachable) return;
  }
}

// A message that is refused or overwritten ends up in `item`, which is destroyed after the lock is released.
Result<void> Feed::publish(Item item) {
  Locked locked(lock_);
  if (receivers_ == 0 && !keeps_latest_) return Errc::closed;
  Slot& added = slots_.emplace_back();
  added.item.swap(item);
  added.receivers = std::exchange(receivers_at_end_, 0);
  ++published_;
  if (slots_.size() > capacity_) {
    item = std::move(slots_[0].item);
    slots_[1].receivers += slots_[0].receivers;
    slots_.pop_front();
  }
  readers_.wake_all(locked);
  if (receivers_ == 0) return Errc::closed;
  return {};
}

Result<Feed::Item> Feed::read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept {
  Item unreachable;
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
  Item item = slots_[cursor.next - oldest()].item;
  move_cursor(cursor, cursor.next + 1);
  unreachable = take_unreachable();
  return item;
}

Feed::Item Feed::latest(Cursor& cursor) noexcept {
  const Locked locked(lock_);
  move_cursor(cursor, published_);
  return slots_.back().item;
}

bool Feed::has_news(const Cursor& cursor) const noexcept {
  const Locked locked(lock_);
  return cursor.next != published_;
}

bool Feed::is_closed() const noexcept {
  const Locked locked(lock_);
  return receivers_ == 0;
}

bool Feed::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  receivers_ == 0 ? close_waiters_.leave(waiter) : close_waiters_.wait(waiter, waker, locked);
  return receivers_ == 0;
}

void Feed::withdraw_reader(Waiter& waiter) noexcept {
  const Locked locked(lock_);
  readers_.leave(waiter);
}

void Feed::withdraw(Waiter& close_waiter) noexcept {
  const Locked locked(lock_);
  close_waiters_.leave(close_waiter);
}

}  // namespace rouse::detail
