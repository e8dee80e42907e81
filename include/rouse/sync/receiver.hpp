#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/detail/sync/channel_end.hpp>
#include <rouse/detail/sync/channel_state.hpp>

namespace rouse {

/// The receiving end of a channel. A receiver can be copied, and used from any thread; each message goes to exactly one
/// receiver. A receiver must outlive the futures that it makes. When the last copy is gone, the messages that are still
/// queued are destroyed.
template <class T>
class Receiver : public detail::ChannelEnd<detail::ChannelState> {
  using State = detail::ChannelState;
  using Status = State::Status;
  using Packing = detail::Packing<T>;
  using Waiting = detail::Waiting<State, &State::withdraw_receiver>;

 public:
  /// The future of `recv`.
  class [[nodiscard("a future does nothing until it is awaited: use try_recv() outside a task")]] Recv {
   public:
    explicit Recv(State& state) noexcept : waiting_(state) {}

    Poll<std::optional<T>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      // A large message's box is made first, so that running out of memory loses no message.
      constexpr bool needs_box = detail::is_boxed<std::optional<T>>;
      [[maybe_unused]] std::conditional_t<needs_box, Poll<std::optional<T>>, std::in_place_t> box(std::in_place);
      const auto [status, slot] = waiting_.primitive->receive(&waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      if (status == Status::closed) return std::nullopt;
      return Packing::unpack(slot, [&](T&& message) {
        if constexpr (needs_box) {
          box.ready_value().emplace(std::move(message));
          return std::move(box);
        } else {
          return detail::ready_with_some<T>(std::move(message));
        }
      });
    }

    void describe(Inspector& inspector) const {
      waiting_.describe(inspector, "a message", "channel", detail::signature_with<T>());
    }

   private:
    Waiting waiting_;
  };

  /// The future of `recv_many`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] RecvMany {
   public:
    RecvMany(State& state, std::vector<T>& out, std::size_t limit) noexcept
        : waiting_(state), out_(&out), limit_(limit) {}

    Poll<std::size_t> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      std::array<detail::MessageSlot, batch> slots;
      make_room(1);
      const auto [status, first] = waiting_.primitive->receive(&waiting_.waiter, cx.waker());
      if (status == Status::blocked) return pending;
      if (status == Status::closed) return 0U;

      slots[0] = first;
      std::size_t received = 0;
      for (std::size_t count = 1; count > 0;) {
        for (const detail::MessageSlot slot : std::span(slots).first(count)) {
          Packing::unpack(slot, [&](T&& message) { out_->push_back(std::move(message)); });
        }
        received += count;
        const std::size_t wanted = std::min(batch, limit_ - received);
        make_room(wanted);
        count = waiting_.primitive->receive_more(std::span(slots).first(wanted));
      }
      return received;
    }

    void describe(Inspector& inspector) const {
      waiting_.describe(inspector, "a message", "channel", detail::signature_with<T>());
    }

   private:
    /// How many messages are taken at once. If moving a `T` can throw the batch is 1, so that only that message is
    /// lost.
    static constexpr std::size_t batch = std::is_nothrow_move_constructible_v<T> ? 64 : 1;

    // The vector grows before messages are taken, so that running out of memory loses no message.
    void make_room(std::size_t count) {
      if (out_->capacity() - out_->size() < count) out_->reserve(2 * out_->size() + count);
    }

    Waiting waiting_;
    std::vector<T>* out_;
    std::size_t limit_;
  };

  using ChannelEnd::ChannelEnd;

  /// Waits for the next message. Gives `std::nullopt` once no message is left and the channel is closed, which it also
  /// is when every sender is gone.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Recv recv() const ROUSE_LIFETIMEBOUND { return Recv(state()); }
  /// The same as `recv`, under the name that makes a receiver a `Stream`.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Recv next() const ROUSE_LIFETIMEBOUND { return recv(); }

  /// Waits for a message, then appends the queued messages to `out`, up to `limit` of them, and gives their number. The
  /// number is 0 only if the channel is closed and empty.
  ///
  /// Errors: throws `std::invalid_argument` for a limit of 0.
  ///
  /// Cancel safety: a cancelled call has no effect.
  RecvMany recv_many(std::vector<T>& out ROUSE_LIFETIMEBOUND, std::size_t limit) const ROUSE_LIFETIMEBOUND {
    if (limit == 0) throw std::invalid_argument("recv_many has a limit of 0, which would look like the channel's end");
    return {state(), out, limit};
  }

  /// Takes a message without waiting.
  ///
  /// Errors: `Errc::empty` if there is no message, or `Errc::closed` if the channel is closed as well.
  Result<T> try_recv() const {
    const auto [status, slot] = state().receive(nullptr, Waker());
    if (status != Status::done) return status == Status::blocked ? Errc::empty : Errc::closed;
    return Packing::unpack(slot, [](T&& message) { return Result<T>(std::in_place, std::move(message)); });
  }

  /// Makes every send fail from now on. The queued messages can still be received.
  void close() const { state().close(); }
  /// True once no more messages can be sent.
  bool is_closed() const { return state().is_closed(); }

  /// The number of queued messages.
  std::size_t size() const { return state().size(); }
  /// How many more messages there is room for just now. Reserved room does not count. For an unbounded channel this is
  /// always the largest `std::size_t`.
  std::size_t capacity() const { return state().room(); }
  /// The capacity that the channel was made with, or the largest `std::size_t` for an unbounded channel.
  std::size_t max_capacity() const { return state().capacity(); }
};

}  // namespace rouse
