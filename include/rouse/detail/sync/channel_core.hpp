// A channel without its message type. One queue under one lock keeps each producer's order, on whichever threads it
// runs.
#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>

#include <rouse/detail/sync/message_queue.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse::detail {

class ChannelCore {
 public:
  enum class Status { done, blocked, closed };
  using Discard = void (*)(Parcel) noexcept;

  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

  /// The channel closes when every copy of either pointer is gone.
  struct Ends {
    std::shared_ptr<ChannelCore> sender;
    std::shared_ptr<ChannelCore> receiver;
  };

  /// Throws `std::invalid_argument` for a capacity of 0.
  static Ends open(std::size_t capacity, Discard discard);
  ChannelCore(std::size_t capacity, Discard discard) noexcept;

  // With a waiter, `blocked` means that its waker will be called. Without one, `waker` is not used.

  /// Takes room and fills it, under one lock. Only for parcels that own nothing.
  Status send(Parcel parcel, Waiter* waiter, const Waker& waker) {
    lock_.lock();
    if (!queue_.has_room() || !trade_quietly(room_, messages_, waiter)) return send_and_unlock(parcel, waiter, waker);
    queue_.push(parcel);
    lock_.unlock();
    return Status::done;
  }

  /// Takes room, for `send_reserved` or `unreserve`.
  Status reserve(Waiter* waiter, const Waker& waker) noexcept;
  /// False if the channel has been closed meanwhile. The parcel is then still the caller's, as it is if this throws.
  bool send_reserved(Parcel parcel);
  void unreserve() noexcept;

  Status receive(Parcel& parcel, Waiter* waiter, const Waker& waker) noexcept {
    lock_.lock();
    if (!trade_quietly(messages_, room_, waiter)) return receive_and_unlock(parcel, waiter, waker);
    parcel = queue_.pop();
    lock_.unlock();
    return Status::done;
  }

  /// As many as are there, and fit. It does not wait.
  std::size_t receive_more(std::span<Parcel> parcels) noexcept;

  /// True if it is closed. If not, `waker` will be called when it is.
  bool poll_closed(Waiter& waiter, const Waker& waker) noexcept;

  void withdraw_sender(Waiter& waiter) noexcept;
  void withdraw_receiver(Waiter& waiter) noexcept;
  void withdraw(Waiter& close_waiter) noexcept;

  void close() noexcept;
  bool is_closed() const noexcept;
  std::size_t size() const noexcept;

 private:
  /// Takes one from `source` and gives one to `sink`, if that concerns no waiter.
  bool trade_quietly(Permits& source, Permits& sink, const Waiter* waiter) const noexcept {
    if (closed_ || (waiter != nullptr && waiter->enrolled) || sink.has_sleeper() || !source.take_quietly(1))
      return false;
    sink.give_quietly(1);
    return true;
  }

  Status send_and_unlock(Parcel parcel, Waiter* waiter, const Waker& waker);
  Status receive_and_unlock(Parcel& parcel, Waiter* waiter, const Waker& waker) noexcept;

  static Status take(Permits& permits, Waiter* waiter, const Waker& waker, Locked& locked) noexcept {
    const bool taken = waiter ? permits.take_or_wait(1, *waiter, waker, locked) : permits.try_take(1, locked);
    return taken ? Status::done : Status::blocked;
  }

  Status take_room(Waiter* waiter, const Waker& waker, Locked& locked) noexcept {
    if (!closed_) [[likely]]
      return take(room_, waiter, waker, locked);
    if (waiter) room_.leave(*waiter, locked);
    return Status::closed;
  }

  Status take_message(Waiter* waiter, const Waker& waker, Locked& locked) noexcept {
    if (!closed_) [[likely]]
      return take(messages_, waiter, waker, locked);
    if (waiter) messages_.leave(*waiter, locked);
    return messages_.try_take(1, locked) ? Status::done : Status::closed;
  }

  void deliver(Parcel parcel, Locked& locked) noexcept {
    queue_.push(parcel);
    messages_.give(1, locked);
  }

  void discard_messages() noexcept;

  mutable SpinLock lock_;
  bool closed_ = false;
  MessageQueue queue_;
  Permits messages_;
  Permits room_;
  WaitList close_waiters_;
  Discard discard_;
};

}  // namespace rouse::detail
