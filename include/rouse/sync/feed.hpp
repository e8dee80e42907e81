// The last few messages, for every receiver to read at its own pace: the core of `broadcast` and `watch`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/sync/end.hpp>

namespace rouse::detail {

class Feed : public std::enable_shared_from_this<Feed> {
 public:
  /// Shared, so that a receiver copies the message after the lock is released.
  using Item = std::shared_ptr<const void>;

  /// A receiver's position.
  struct Cursor {
    std::uint64_t next = 0;
    std::uint64_t missed = 0;
  };

  /// Returns the senders' pointer. Throws `std::invalid_argument` for a capacity of 0.
  static std::shared_ptr<Feed> open(std::size_t capacity);
  explicit Feed(std::size_t capacity) noexcept : capacity_(capacity) {}

  /// Returns a receiver's pointer, and puts `cursor` after the latest message.
  std::shared_ptr<Feed> subscribe(Cursor& cursor);

  /// Stores it in any case. Fails if nobody is subscribed.
  Result<void> publish(Item item);

  /// Fails with `Errc::empty`, and then enrols the waiter if there is one; with `closed`; or with `lagged`, unless it
  /// is to `skip` what it has missed.
  Result<Item> read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept;
  /// There must be one. It moves `cursor` past it.
  Item latest(Cursor& cursor) const noexcept;
  bool has_news(const Cursor& cursor) const noexcept;

  bool is_closed() const noexcept;
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_reader(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

 private:
  mutable SpinLock lock_;
  bool has_senders_ = true;
  const std::size_t capacity_;
  std::vector<Item> ring_;
  std::uint64_t published_ = 0;
  std::size_t subscriptions_ = 0;
  WaitList readers_;
  WaitList close_waiters_;
};

template <class T>
Result<T> copy_out(const Result<Feed::Item>& item) {
  if (!item) return item.error();
  return Result<T>(std::in_place, *static_cast<const T*>(item->get()));
}

template <class T>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ReadFeed {
 public:
  ReadFeed(Feed& feed, Feed::Cursor& cursor, bool skip) noexcept : waiting_(feed), cursor_(&cursor), skip_(skip) {}

  Poll<Result<T>> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    const Result<Feed::Item> item = waiting_.core->read(*cursor_, skip_, &waiting_.waiter, cx.waker());
    if (!item && item.error() == Errc::empty) return pending;
    return copy_out<T>(item);
  }

  void describe(Inspector& inspector) const { inspector.waits_for(skip_ ? "a watched value" : "a broadcast"); }

 private:
  Waiting<Feed, &Feed::withdraw_reader> waiting_;
  Feed::Cursor* cursor_;
  bool skip_;
};

/// It can be copied, and used from any thread. It must outlive the futures that it makes.
template <class T, class Receiver>
class FeedSender : public End<Feed> {
 public:
  using End::End;

  /// Never waits. Fails with `Errc::closed` if there is no receiver just now.
  Result<void> send(T message) const { return core().publish(std::make_shared<const T>(std::move(message))); }

  /// A new receiver, to which only later messages are news.
  Receiver subscribe() const {
    Receiver receiver;
    receiver.core_ = core().subscribe(receiver.cursor_);
    return receiver;
  }

  /// True while there is no receiver.
  bool is_closed() const { return core().is_closed(); }
  /// Waits for that. Cancel safety: a cancelled call had no effect.
  Closed<Feed> closed() const { return Closed<Feed>(core()); }
};

}  // namespace rouse::detail
