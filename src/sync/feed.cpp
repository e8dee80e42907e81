#include <rouse/sync/feed.hpp>

#include <stdexcept>

namespace rouse::detail {

std::shared_ptr<Feed> Feed::open(std::size_t capacity) {
  if (capacity == 0) throw std::invalid_argument("a broadcast channel's capacity must be at least 1");
  return lease(std::make_shared<Feed>(capacity), [](Feed& feed) {
    Locked locked(feed.lock_);
    feed.has_senders_ = false;
    feed.readers_.wake_all(locked);
  });
}

std::shared_ptr<Feed> Feed::subscribe(Cursor& cursor) {
  {
    const Locked locked(lock_);
    ++subscriptions_;
    cursor.next = published_;
  }
  return lease(shared_from_this(), [](Feed& feed) {
    Locked locked(feed.lock_);
    if (--feed.subscriptions_ == 0) feed.close_waiters_.wake_all(locked);
  });
}

// The message that is overwritten ends up in `item`, which is destroyed after the lock is released.
Result<void> Feed::publish(Item item) {
  Locked locked(lock_);
  if (ring_.size() < capacity_) ring_.emplace_back();
  ring_[published_++ % capacity_].swap(item);
  readers_.wake_all(locked);
  if (subscriptions_ == 0) return Errc::closed;
  return {};
}

Result<Feed::Item> Feed::read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  if (cursor.next == published_ && has_senders_) {
    if (waiter) readers_.wait(*waiter, waker, locked);
    return Errc::empty;
  }
  if (waiter) readers_.leave(*waiter);
  if (cursor.next == published_) return Errc::closed;
  if (const std::uint64_t oldest = published_ - ring_.size(); cursor.next < oldest) {
    cursor.missed = oldest - std::exchange(cursor.next, oldest);
    if (!skip) return Errc::lagged;
  }
  return ring_[cursor.next++ % capacity_];
}

Feed::Item Feed::latest(Cursor& cursor) const noexcept {
  const Locked locked(lock_);
  cursor.next = published_;
  return ring_[(published_ - 1) % capacity_];
}

bool Feed::has_news(const Cursor& cursor) const noexcept {
  const Locked locked(lock_);
  return cursor.next != published_;
}

bool Feed::is_closed() const noexcept {
  const Locked locked(lock_);
  return subscriptions_ == 0;
}

bool Feed::poll_closed(Waiter& waiter, const Waker& waker) noexcept {
  Locked locked(lock_);
  subscriptions_ == 0 ? close_waiters_.leave(waiter) : close_waiters_.wait(waiter, waker, locked);
  return subscriptions_ == 0;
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
