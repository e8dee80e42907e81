// The part of a channel that does not depend on the message type.
//
// Any thread may use a channel, and one spin lock guards all of its state. Because there is a single queue, each
// sender's messages stay in order even when its task moves between threads.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <source_location>
#include <span>

#include <rouse/detail/sync/message_queue.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse::detail {

class ChannelState {
 public:
  enum class Status { done, blocked, closed };
  /// Small enough to be returned in registers.
  struct Received {
    Status status;
    MessageSlot slot = 0;  ///< The message, if the status is `done`.
  };
  /// Destroys a message that will never be received.
  using Discard = void (*)(MessageSlot) noexcept;

  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();
  /// The most room that one call may reserve. The number is low enough that the sum of what the waiters want cannot
  /// overflow, and that reservations cannot fill an unbounded channel.
  static constexpr std::size_t most_reserved = std::size_t{1} << (std::numeric_limits<std::size_t>::digits / 2);

  /// The channel closes when the last copy of `sender` or the last copy of `receiver` is gone.
  struct Ends {
    std::shared_ptr<ChannelState> sender;
    std::shared_ptr<ChannelState> receiver;
  };

  /// Throws `std::invalid_argument` for a capacity of 0.
  static Ends open(std::size_t capacity, Discard discard, std::source_location made_at);
  ChannelState(std::size_t capacity, Discard discard, std::source_location made_at) noexcept;

  // If `waiter` is not null, the status `blocked` means that `waker` will be called. If `waiter` is null, the call does
  // not wait, and ignores `waker`.

  /// Takes room and fills it in one critical section. Unless the status is `done`, the caller still owns the message.
  Status send(MessageSlot slot, Waiter* waiter, const Waker& waker) {
    lock_.lock();
    if (closed_ || !queue_.has_room() || !transfer_fast(room_, messages_, waiter))
      return send_and_unlock(slot, waiter, waker);
    queue_.push(slot);
    lock_.unlock();
    return Status::done;
  }

  /// Takes room for one message. After `done`, the caller must call `send_reserved` or `unreserve`.
  Status reserve(Waiter* waiter, const Waker& waker) noexcept;
  /// Takes room for `count` messages at once. `check_count` must have accepted the count.
  Status reserve_many(std::size_t count, WeightedWaiter* waiter, const Waker& waker) noexcept;
  /// Throws `std::invalid_argument` if the channel could never reserve room for `count` messages.
  void check_count(std::size_t count) const;
  /// Returns false if the channel has been closed since `reserve`. In that case, and if this function throws, the
  /// caller still owns the message.
  bool send_reserved(MessageSlot slot);
  void unreserve(std::size_t count = 1) noexcept;

  Received receive(Waiter* waiter, const Waker& waker) noexcept {
    lock_.lock();
    // The fast path does not look at `closed_`, because a closed channel still delivers its messages.
    if (!transfer_fast(messages_, room_, waiter)) return receive_and_unlock(waiter, waker);
    const MessageSlot slot = queue_.pop();
    lock_.unlock();
    return {Status::done, slot};
  }

  /// Fills `slots` with as many messages as can be taken without waiting, and returns their number.
  std::size_t receive_more(std::span<MessageSlot> slots) noexcept;

  /// Returns true if the channel is closed. Otherwise `waker` will be called when it closes.
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_sender(Waiter& waiter) noexcept;
  void withdraw_receiver(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

  void close() noexcept;
  bool is_closed() const noexcept;
  std::size_t size() const noexcept;
  /// The room that is neither filled nor reserved, or `unbounded`.
  std::size_t room() const noexcept;
  std::size_t capacity() const noexcept { return capacity_; }

 private:
  template <class Primitive, void (Primitive::*)(Waiter&) noexcept, class>
  friend class Waiting;

  /// Takes one permit from `source` and gives one to `sink`, unless that needs a wake, or a change to a queue of
  /// waiters.
  static bool transfer_fast(Permits& source, Permits& sink, Waiter* waiter) noexcept {
    if (sink.may_wake(1) || !source.take_fast(1, waiter)) return false;
    sink.give_fast(1);
    return true;
  }

  // The slow paths, which are entered with the lock held.
  Status send_and_unlock(MessageSlot slot, Waiter* waiter, const Waker& waker);
  Received receive_and_unlock(Waiter* waiter, const Waker& waker) noexcept;

  [[gnu::always_inline]] static Status take(Permits& permits, std::size_t count, Waiter* waiter, const Waker& waker,
                                            Locked& locked) noexcept {
    const bool taken = waiter ? permits.take_or_wait(count, *waiter, waker, locked) : permits.try_take(count, locked);
    return taken ? Status::done : Status::blocked;
  }

  [[gnu::always_inline]] Status take_room(std::size_t count, Waiter* waiter, const Waker& waker,
                                          Locked& locked) noexcept {
    if (!closed_) [[likely]]
      return take(room_, count, waiter, waker, locked);
    if (waiter) room_.leave(*waiter, locked);
    return Status::closed;
  }

  Status take_message(Waiter* waiter, const Waker& waker, Locked& locked) noexcept {
    if (!closed_) [[likely]]
      return take(messages_, 1, waiter, waker, locked);
    if (waiter) messages_.leave(*waiter, locked);
    return messages_.try_take(1, locked) ? Status::done : Status::closed;
  }

  void deliver(MessageSlot slot, Locked& locked) noexcept {
    queue_.push(slot);
    messages_.give(1, locked);
  }

  void discard_messages() noexcept;

  mutable SpinLock lock_;
  bool closed_ = false;
  MessageQueue queue_;
  Permits messages_;  ///< One permit for each message in `queue_`.
  Permits room_;      ///< The capacity, less the messages and the room that senders have reserved.
  WaitList close_waiters_;
  Discard discard_;
  const std::size_t capacity_;
  const std::source_location made_at_;
};

}  // namespace rouse::detail
