// The state behind `broadcast` and `watch`: the messages that some receiver has yet to read, each receiver at its own
// pace. Each message counts the receivers that would read it next, and the oldest is destroyed once its count is zero.
//
// Any thread may use a ring, and one spin lock guards all of it. A `Cursor` belongs to one receiver, which one task
// uses at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/channel_end.hpp>

namespace rouse::detail {

class BroadcastRing : public std::enable_shared_from_this<BroadcastRing> {
 public:
  /// A message is shared, so that a receiver can copy it after the lock is released.
  using Message = std::shared_ptr<const void>;

  /// A receiver's position.
  struct Cursor {
    std::uint64_t next = 0;    ///< The position of the next message to read. The first ever published is at 0.
    std::uint64_t missed = 0;  ///< How many messages the receiver lost when it last lagged.
  };

  /// Returns the pointer that the senders share. With `keeps_latest`, as for `watch`, the latest message stays after
  /// every receiver has read it. Throws `std::invalid_argument` for a capacity of 0.
  static std::shared_ptr<BroadcastRing> open(std::size_t capacity, bool keeps_latest);
  BroadcastRing(std::size_t capacity, bool keeps_latest);
  ~BroadcastRing();

  /// Adds a receiver at the position of `beside`, or after the latest message if `beside` is null.
  Cursor subscribe(const Cursor* beside) noexcept;
  void unsubscribe(const Cursor& cursor) noexcept;

  /// Fails with `Errc::closed` if there is no receiver. With `keeps_latest` the message is stored even then.
  Result<void> publish(Message message);

  /// Returns the next message, or one of these errors:
  /// - `Errc::empty` if there is none yet. Unless `waiter` is null, `waker` will be called when that changes.
  /// - `Errc::closed` if there is none and every sender is gone.
  /// - `Errc::lagged` if messages were overwritten. With `skip`, the oldest remaining message is returned instead.
  Result<Message> read(Cursor& cursor, bool skip, Waiter* waiter, const Waker& waker) noexcept;
  /// Returns the latest message, and moves `cursor` past it.
  Message latest(Cursor& cursor) noexcept;
  bool has_unread(const Cursor& cursor) const noexcept;

  bool is_closed() const noexcept;
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_reader(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

 private:
  struct Slots;

  std::uint64_t oldest() const noexcept;
  /// A receiver that has lagged counts as being at the oldest message.
  std::size_t& receivers_at(std::uint64_t position) noexcept;
  void move_cursor(Cursor& cursor, std::uint64_t position) noexcept;
  /// Removes and returns the oldest message if no receiver can reach it, and otherwise returns null. The caller
  /// destroys the message after releasing the lock.
  Message take_unreachable() noexcept;

  mutable SpinLock lock_;
  bool has_senders_ = true;
  const bool keeps_latest_;
  const std::size_t capacity_;
  const std::unique_ptr<Slots> slots_;
  std::uint64_t published_ = 0;
  std::size_t receivers_ = 0;
  std::size_t receivers_at_end_ = 0;  ///< How many receivers have read every message.
  WaitList readers_;
  WaitList close_waiters_;
};

/// The base class of `BroadcastReceiver` and `WatchReceiver`. Each receiver has its own cursor, and a copy starts at
/// the position of the original.
class RingReceiver : public ChannelEnd<BroadcastRing> {
 public:
  /// Makes an empty receiver, which has no channel until another receiver is assigned to it.
  RingReceiver() noexcept = default;
  RingReceiver(const RingReceiver& other) noexcept : ChannelEnd(other) {
    if (state_) cursor_ = state_->subscribe(&other.cursor_);
  }
  RingReceiver(RingReceiver&&) noexcept = default;
  RingReceiver& operator=(RingReceiver other) noexcept {
    std::swap(state_, other.state_);
    std::swap(cursor_, other.cursor_);
    return *this;
  }
  ~RingReceiver() {
    if (state_) state_->unsubscribe(cursor_);
  }

 protected:
  BroadcastRing::Cursor cursor_;
};

/// Copies a message out of the ring. `tags` are the arguments that make `Answer` construct its `Result<T>` in place.
template <class T, class Answer = Result<T>, class... Tags>
Answer copy_out(const Result<BroadcastRing::Message>& message, Tags... tags) {
  if (!message) return message.error();
  return Answer(tags..., std::in_place, *static_cast<const T*>(message->get()));
}

/// The future of `BroadcastReceiver::recv` and, with `skip`, of `WatchReceiver::changed`.
template <class T>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] RingRecv {
 public:
  RingRecv(BroadcastRing& ring, BroadcastRing::Cursor& cursor, bool skip) noexcept
      : waiting_(ring), cursor_(&cursor), skip_(skip) {}

  Poll<Result<T>> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    const Result<BroadcastRing::Message> message =
        waiting_.primitive->read(*cursor_, skip_, &waiting_.waiter, cx.waker());
    if (!message && message.error() == Errc::empty) return pending;
    return copy_out<T, Poll<Result<T>>>(message, std::in_place);
  }

  void describe(Inspector& inspector) const { inspector.waits_for(skip_ ? "a watched value" : "a broadcast"); }

 private:
  Waiting<BroadcastRing, &BroadcastRing::withdraw_reader> waiting_;
  BroadcastRing::Cursor* cursor_;
  bool skip_;
};

/// The sending end of a `broadcast` or `watch` channel. A sender can be copied, and used from any thread. It must
/// outlive the futures that it makes.
template <class T, class Receiver>
class RingSender : public ChannelEnd<BroadcastRing> {
 public:
  using ChannelEnd::ChannelEnd;

  /// Never waits. Fails with `Errc::closed` if there is no receiver just now.
  Result<void> send(T message) const { return state().publish(std::make_shared<const T>(std::move(message))); }

  /// Returns a new receiver, which counts every message sent so far as seen.
  Receiver subscribe() const {
    Receiver receiver;
    receiver.state_ = state().shared_from_this();
    receiver.cursor_ = state().subscribe(nullptr);
    return receiver;
  }

  /// True while there is no receiver.
  bool is_closed() const { return state().is_closed(); }
  /// Waits until there is no receiver. Cancel safety: a cancelled call had no effect.
  Closed<BroadcastRing> closed() const { return Closed<BroadcastRing>(state()); }
};

}  // namespace rouse::detail
