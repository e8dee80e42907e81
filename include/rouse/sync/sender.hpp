#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/channel_end.hpp>
#include <rouse/detail/sync/channel_state.hpp>

namespace rouse {

template <class T>
class Sender;

/// Refers to a channel without keeping it open, as an actor refers to its own mailbox. A permit counts as a sender.
template <class T>
using WeakSender = detail::WeakEnd<Sender<T>, detail::ChannelState>;

/// The sending end of a channel. A sender can be copied, and used from any thread. It must outlive the futures that
/// it makes.
template <class T>
class Sender : public detail::ChannelEnd<detail::ChannelState> {
  using State = detail::ChannelState;
  using Status = State::Status;
  using Packing = detail::Packing<T>;
  using Waiting = detail::Waiting<State, &State::withdraw_sender>;

 public:
  /// Room for one message, which goes back to the channel if it is not used. A permit keeps the channel open as a
  /// sender does, and can be moved to another task.
  class [[nodiscard("the room goes back when this is destroyed")]] Permit {
   public:
    Permit(Permit&&) noexcept = default;
    Permit& operator=(Permit&& other) noexcept {
      Permit old(std::move(other));
      std::swap(state_, old.state_);
      return *this;
    }
    ~Permit() {
      if (state_) state_->unreserve();
    }

    /// Sends without waiting, and uses the permit up.
    ///
    /// Errors: `Errc::closed` if the channel has been closed since the room was reserved. A second call throws
    /// `UsageError`.
    Result<void> send(T message) {
      if (!state_) detail::throw_usage_error("this permit has been used or moved from: each is good for one message");
      return to_result(send_reserved(*std::exchange(state_, nullptr), std::move(message)));
    }

   private:
    friend Sender;
    explicit Permit(std::shared_ptr<State> state) noexcept : state_(std::move(state)) {}

    std::shared_ptr<State> state_;
  };

  /// Room for several messages. In all else it is like a `Permit`.
  class [[nodiscard("the room goes back when this is destroyed")]] Permits {
   public:
    Permits(Permits&& other) noexcept : state_(std::move(other.state_)), count_(std::exchange(other.count_, 0)) {}
    Permits& operator=(Permits&& other) noexcept {
      Permits old(std::move(other));
      std::swap(state_, old.state_);
      std::swap(count_, old.count_);
      return *this;
    }
    ~Permits() {
      if (count_ > 0) state_->unreserve(count_);
    }

    /// How many more messages there is room for.
    std::size_t count() const noexcept { return count_; }

    /// Splits off the room for one message.
    ///
    /// Errors: throws `UsageError` if none is left.
    Permit take() {
      if (count_ == 0) detail::throw_usage_error("these permits have been used up or moved from: see count()");
      return Permit(--count_ > 0 ? state_ : std::exchange(state_, nullptr));
    }

    /// Does `take().send(message)`.
    ///
    /// Errors: as for `take` and `Permit::send`.
    Result<void> send(T message) { return take().send(std::move(message)); }

   private:
    friend Sender;
    Permits(std::shared_ptr<State> state, std::size_t count) noexcept
        : state_(count > 0 ? std::move(state) : nullptr), count_(count) {}

    std::shared_ptr<State> state_;  ///< Null once the count is 0, so that the channel can close.
    std::size_t count_;
  };

  /// The future of `send`.
  class [[nodiscard("a future does nothing until it is awaited: use try_send() outside a task")]] Send {
   public:
    Send(State& state, T&& message) : waiting_(state), message_(std::move(message)) {}

    Poll<Result<void>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      const Status status = waiting_.primitive->send(message_.slot(), &waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      if (status == Status::done) message_.release();
      return to_result(status);
    }

    void describe(Inspector& inspector) const {
      waiting_.describe(inspector, "room in a channel", "channel", detail::signature_with<T>());
    }

   private:
    Waiting waiting_;
    detail::PackedMessage<T> message_;
  };

  /// The future of `reserve`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Reserve {
   public:
    explicit Reserve(const Sender& sender) : sender_(sender.state_), waiting_(sender.state()) {}

    Poll<Result<Permit>> poll(Context& cx) {
      if (!sender_) detail::throw_usage_error("reserve() was polled again after it had finished");
      if (!cx.spend_budget()) return pending;
      const Status status = sender_->reserve(&waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      return to_permit(status, std::move(sender_));
    }

    void describe(Inspector& inspector) const {
      waiting_.describe(inspector, "room in a channel", "channel", detail::signature_with<T>());
    }

   private:
    std::shared_ptr<State> sender_;
    Waiting waiting_;
  };

  /// The future of `reserve_many`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] ReserveMany {
   public:
    ReserveMany(const Sender& sender, std::size_t count)
        : sender_(sender.state_), waiting_(sender.state()), count_(count) {
      sender_->check_count(count);
    }

    Poll<Result<Permits>> poll(Context& cx) {
      if (!sender_) detail::throw_usage_error("reserve_many() was polled again after it had finished");
      if (!cx.spend_budget()) return pending;
      const Status status = sender_->reserve_many(count_, &waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      return to_permits(status, std::move(sender_), count_);
    }

    void describe(Inspector& inspector) const {
      waiting_.describe(inspector, "room in a channel", "channel", detail::signature_with<T>());
    }

   private:
    std::shared_ptr<State> sender_;
    detail::Waiting<State, &State::withdraw_sender, detail::WeightedWaiter> waiting_;
    std::size_t count_;
  };

  using ChannelEnd::ChannelEnd;

  /// Waits for room, and sends.
  ///
  /// Errors: `Errc::closed` once the channel is closed or every receiver is gone.
  ///
  /// Cancel safety: a cancelled call has no effect on the channel, and the message is destroyed with the future. To
  /// keep the message, use `reserve`.
  Send send(T message) const ROUSE_LIFETIMEBOUND { return {state(), std::move(message)}; }

  /// Sends without waiting. A refused message stays with the caller.
  ///
  /// Errors: `Errc::full` if there is no room, and `Errc::closed` as for `send`.
  template <class U = T>
    requires std::convertible_to<U, T>
  Result<void> try_send(U&& message) const {
    State& channel = state();
    if constexpr (Packing::is_inline) {
      return to_result(channel.send(Packing::pack(std::forward<U>(message)), nullptr, Waker()));
    } else {
      const Status status = channel.reserve(nullptr, Waker());
      return to_result(status == Status::done ? send_reserved(channel, std::forward<U>(message)) : status);
    }
  }

  /// Waits for room, and gives a `Permit` to fill it.
  ///
  /// Errors: `Errc::closed`, as for `send`.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Reserve reserve() const { return Reserve(*this); }
  /// Reserves room without waiting.
  ///
  /// Errors: `Errc::full` if there is no room, and `Errc::closed` as for `send`.
  Result<Permit> try_reserve() const { return to_permit(state().reserve(nullptr, Waker()), state_); }

  /// Waits until there is room for `count` messages at once, and gives `Permits` to fill it. Other senders' messages
  /// may come in between those messages.
  ///
  /// Errors: `Errc::closed`, as for `send`. Throws `std::invalid_argument` if `count` is more than `max_capacity()`, or
  /// than 2^32.
  ///
  /// Cancel safety: a cancelled call has no effect.
  ReserveMany reserve_many(std::size_t count) const { return {*this, count}; }
  /// Reserves all the room without waiting.
  ///
  /// Errors: `Errc::full` if there is too little room, and those of `reserve_many`.
  Result<Permits> try_reserve_many(std::size_t count) const {
    state().check_count(count);
    return to_permits(state_->reserve_many(count, nullptr, Waker()), state_, count);
  }

  /// Closes the channel for all senders. The queued messages can still be received.
  void close() const { state().close(); }
  /// True once the channel is closed or every receiver is gone.
  bool is_closed() const { return state().is_closed(); }
  /// Waits until `is_closed` is true.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  detail::Closed<State> closed() const ROUSE_LIFETIMEBOUND { return detail::Closed<State>(state()); }

  /// The number of queued messages.
  std::size_t size() const { return state().size(); }
  /// How many more messages there is room for just now. Reserved room does not count. For an unbounded channel this is
  /// always the largest `std::size_t`.
  std::size_t capacity() const { return state().room(); }
  /// The capacity that the channel was made with, or the largest `std::size_t` for an unbounded channel.
  std::size_t max_capacity() const { return state().capacity(); }

  /// Returns a `WeakSender`, which does not keep the channel open.
  WeakSender<T> downgrade() const { return WeakSender<T>(state_); }

 private:
  static Result<void> to_result(Status status) {
    if (status == Status::done) [[likely]]
      return {};
    return status == Status::blocked ? Errc::full : Errc::closed;
  }

  static Result<Permit> to_permit(Status status, std::shared_ptr<State> state) {
    if (status == Status::done) return Permit(std::move(state));
    return to_result(status).error();
  }

  static Result<Permits> to_permits(Status status, std::shared_ptr<State> state, std::size_t count) {
    if (status == Status::done) return Permits(std::move(state), count);
    return to_result(status).error();
  }

  template <class U>
  static Status send_reserved(State& state, U&& message) {
    detail::MessageSlot slot = 0;
    try {
      slot = Packing::pack(std::forward<U>(message));
      if (state.send_reserved(slot)) return Status::done;
    } catch (...) {
      state.unreserve();
      if (slot != 0) give_back<U>(slot, message);
      throw;
    }
    give_back<U>(slot, message);  // the channel was closed while the message was being packed
    return Status::closed;
  }

  /// Undoes the packing of a message that was not sent.
  template <class U>
  static void give_back(detail::MessageSlot slot, U& message) {
    Packing::unpack(slot, [&](T&& refused) { detail::give_back<U>(refused, message); });
  }
};

}  // namespace rouse
