#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/channel_core.hpp>
#include <rouse/detail/sync/end.hpp>

namespace rouse {

/// The sending end of a channel. It can be copied, and used from any thread. It must outlive the futures that it makes.
template <class T>
class Sender : public detail::End<detail::ChannelCore> {
  using Core = detail::ChannelCore;
  using Status = Core::Status;
  using Packing = detail::Packing<T>;
  using Waiting = detail::Waiting<Core, &Core::withdraw_sender>;

 public:
  /// Room for one message, which goes back if it is not used. It keeps the channel open, and can be moved to another
  /// task.
  class [[nodiscard("the room goes back when this is destroyed")]] Permit {
   public:
    Permit(Permit&&) noexcept = default;
    Permit& operator=(Permit&& other) noexcept {
      Permit old(std::move(other));
      std::swap(core_, old.core_);
      return *this;
    }
    ~Permit() {
      if (core_) core_->unreserve();
    }

    /// Never waits. Fails only if the channel has been closed meanwhile.
    Result<void> send(T message) {
      if (!core_) detail::throw_usage_error("this permit has been used or moved from: each is good for one message");
      return to_result(send_reserved(*std::exchange(core_, nullptr), std::move(message)));
    }

   private:
    friend Sender;
    explicit Permit(std::shared_ptr<Core> core) noexcept : core_(std::move(core)) {}

    std::shared_ptr<Core> core_;
  };

  class [[nodiscard("a future does nothing until it is awaited: use try_send() outside a task")]] Send {
   public:
    Send(Core& core, T&& message) : waiting_(core), message_(std::move(message)) {}

    Poll<Result<void>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      const Status status = offer(*waiting_.core, std::move(detail::unbox(message_)), &waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      return to_result(status);
    }

    void describe(Inspector& inspector) const { inspector.waits_for("room in a channel"); }

   private:
    Waiting waiting_;
    detail::Stored<T> message_;
  };

  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Reserve {
   public:
    explicit Reserve(const Sender& sender) : sender_(sender.core_), waiting_(sender.core()) {}

    Poll<Result<Permit>> poll(Context& cx) {
      if (!sender_) detail::throw_usage_error("reserve() was polled again after it had finished");
      if (!cx.spend_budget()) return pending;
      const Status status = sender_->reserve(&waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      return to_permit(status, std::move(sender_));
    }

    void describe(Inspector& inspector) const { inspector.waits_for("room in a channel"); }

   private:
    std::shared_ptr<Core> sender_;
    Waiting waiting_;
  };

  using End::End;

  /// Waits for room. Fails with `Errc::closed` once the channel is closed or every receiver is gone.
  ///
  /// Cancel safety: a cancelled call had no effect on the channel, and the message is destroyed with the future. To
  /// keep it, use `reserve`.
  Send send(T message) const { return {core(), std::move(message)}; }

  /// Fails with `Errc::full` or `Errc::closed`. A refused message stays with the caller.
  template <class U = T>
    requires std::convertible_to<U, T>
  Result<void> try_send(U&& message) const {
    return to_result(offer(core(), std::forward<U>(message), nullptr, Waker()));
  }

  /// Waits for room, and gives a `Permit` to fill it. Cancel safety: a cancelled call had no effect.
  Reserve reserve() const { return Reserve(*this); }
  Result<Permit> try_reserve() const { return to_permit(core().reserve(nullptr, Waker()), core_); }

  /// Closes the channel for all senders. What is queued can still be received.
  void close() const { core().close(); }
  /// True once it is closed or every receiver is gone.
  bool is_closed() const { return core().is_closed(); }
  /// Waits for that. Cancel safety: a cancelled call had no effect.
  detail::Closed<Core> closed() const { return detail::Closed<Core>(core()); }

  /// The messages that are queued.
  std::size_t size() const { return core().size(); }

 private:
  static Result<void> to_result(Status status) {
    if (status == Status::done) [[likely]]
      return {};
    return status == Status::blocked ? Errc::full : Errc::closed;
  }

  static Result<Permit> to_permit(Status status, std::shared_ptr<Core> core) {
    if (status == Status::done) return Permit(std::move(core));
    return to_result(status).error();
  }

  /// Moves from `message` only if it is sent.
  template <class U>
  static Status offer(Core& core, U&& message, detail::Waiter* waiter, const Waker& waker) {
    if constexpr (Packing::is_inline) {
      return core.send(Packing::pack(std::forward<U>(message)), waiter, waker);
    } else {
      const Status status = core.reserve(waiter, waker);
      return status == Status::done ? send_reserved(core, std::forward<U>(message)) : status;
    }
  }

  template <class U>
  static Status send_reserved(Core& core, U&& message) {
    detail::Parcel parcel = 0;
    try {
      parcel = Packing::pack(std::forward<U>(message));
      if (core.send_reserved(parcel)) return Status::done;
    } catch (...) {
      core.unreserve();
      if (parcel != 0) give_back<U>(parcel, message);
      throw;
    }
    give_back<U>(parcel, message);  // the channel was closed while the message was being packed
    return Status::closed;
  }

  /// Undoes the packing of a message that was passed as a `U&&`, and was not sent.
  template <class U>
  static void give_back(detail::Parcel parcel, [[maybe_unused]] U& message) {
    if constexpr (std::same_as<U, T> && std::is_move_assignable_v<T>) {
      Packing::unpack(parcel, [&](T&& packed) { message = std::move(packed); });
    } else {
      Packing::discard(parcel);
    }
  }
};

}  // namespace rouse
