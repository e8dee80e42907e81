// The messages that some receiver has yet to read, for each to read at its own pace: the core of `broadcast` and
// `watch`. Each message counts the receivers that would read it next. The oldest is destroyed once that count is zero.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/end.hpp>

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

  /// Returns the senders' pointer. With `keeps_latest` that message stays although everybody has read it. Throws
  /// `std::invalid_argument` for a capacity of 0.
  static std::shared_ptr<Feed> open(std::size_t capacity, bool keeps_latest);
  Feed(std::size_t capacity, bool keeps_latest) : keeps_latest_(keeps_latest), capacity_(capacity) {}

  /// Adds a receiver after the latest message, or else at the position of one that exists.
  Cursor subscribe(const Cursor* beside) noexcept;
  void unsubscribe(const Cursor& cursor) noexcept;

  /// Fails if nobody is subscribed.
  Result<void> publish(Item item);

  /// Fails with `Errc::empty`, and then enrols the waiter if there is one; with `closed`; or with `lagged`, unless it
  /// is to `skip` what it has missed.
  Result<Item> read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept;
  /// Only with `keeps_latest`. It moves `cursor` past that message.
  Item latest(Cursor& cursor) noexcept;
  bool has_news(const Cursor& cursor) const noexcept;

  bool is_closed() const noexcept;
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_reader(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

 private:
  struct Slot {
    Item item;
    std::size_t receivers = 0;
  };

  std::uint64_t oldest() const noexcept { return published_ - slots_.size(); }
  /// A receiver that has lagged counts as being at the oldest message.
  std::size_t& receivers_at(std::uint64_t position) noexcept;
  void move_cursor(Cursor& cursor, std::uint64_t position) noexcept;
  /// Takes the oldest message out if no receiver can get to it. The caller destroys it without the lock.
  Item take_unreachable() noexcept;

  mutable SpinLock lock_;
  bool has_senders_ = true;
  const bool keeps_latest_;
  const std::size_t capacity_;
  std::deque<Slot> slots_;
  std::uint64_t published_ = 0;
  std::size_t receivers_ = 0;
  std::size_t receivers_at_end_ = 0;
  WaitList readers_;
  WaitList close_waiters_;
};

/// What the receivers share. Each has a place in the feed, which a copy starts from.
class FeedReceiver : public End<Feed> {
 public:
  /// An empty one, to be assigned to.
  FeedReceiver() noexcept = default;
  FeedReceiver(const FeedReceiver& other) noexcept : End(other) {
    if (core_) cursor_ = core_->subscribe(&other.cursor_);
  }
  FeedReceiver(FeedReceiver&&) noexcept = default;
  FeedReceiver& operator=(FeedReceiver other) noexcept {
    std::swap(core_, other.core_);
    std::swap(cursor_, other.cursor_);
    return *this;
  }
  ~FeedReceiver() {
    if (core_) core_->unsubscribe(cursor_);
  }

 protected:
  Feed::Cursor cursor_;
};

/// `tags` are what `Answer` needs to make a `Result<T>` in its place.
template <class T, class Answer = Result<T>, class... Tags>
Answer copy_out(const Result<Feed::Item>& item, Tags... tags) {
  if (!item) return item.error();
  return Answer(tags..., std::in_place, *static_cast<const T*>(item->get()));
}

template <class T>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ReadFeed {
 public:
  ReadFeed(Feed& feed, Feed::Cursor& cursor, bool skip) noexcept : waiting_(feed), cursor_(&cursor), skip_(skip) {}

  Poll<Result<T>> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    const Result<Feed::Item> item = waiting_.core->read(*cursor_, skip_, &waiting_.waiter, cx.waker());
    if (!item && item.error() == Errc::empty) return pending;
    return copy_out<T, Poll<Result<T>>>(item, std::in_place);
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
    receiver.core_ = core().shared_from_this();
    receiver.cursor_ = core().subscribe(nullptr);
    return receiver;
  }

  /// True while there is no receiver.
  bool is_closed() const { return core().is_closed(); }
  /// Waits for that. Cancel safety: a cancelled call had no effect.
  Closed<Feed> closed() const { return Closed<Feed>(core()); }
};

}  // namespace rouse::detail
