// What the senders and receivers of `broadcast` and `watch` have in common.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/detail/sync/broadcast_ring.hpp>
#include <rouse/detail/sync/channel_end.hpp>

namespace rouse {
template <class T>
class WatchReceiver;
}

namespace rouse::detail {

/// How a ring stores a `T`. Plain data shares its block with the messages around it. Any other message has a block of
/// its own, so that its constructor runs outside the lock, and its destructor as soon as every receiver has read it.
template <class T>
struct RingStorage {
  /// A receiver takes the lock once for each block, so more messages than this would save next to nothing.
  static constexpr std::size_t most_messages = 64;
  /// A ring that holds one message still has a whole block, and so has each receiver that lags.
  static constexpr std::size_t most_bytes = 1024;

  static constexpr bool shares_block = std::is_trivially_copyable_v<T> && 2 * sizeof(T) <= most_bytes;
  static constexpr std::size_t in_a_block =
      shares_block ? std::min(most_messages, std::bit_floor(most_bytes / sizeof(T))) : 1;

  static BroadcastRing::Layout layout() noexcept {
    return {sizeof(T), in_a_block, shares_block ? make_block : nullptr};
  }

  /// `ring` is a `BroadcastRing` or its `Modification`.
  template <class Ring>
  static Result<void> publish(Ring& ring, T&& message) {
    if constexpr (shares_block) {
      return ring.publish(nullptr, std::addressof(message));
    } else {
      return ring.publish(make_pooled<std::remove_const_t<T>>(std::move(message)), nullptr);
    }
  }

  /// The message that `cursor` has just passed.
  static const T& peek(const BroadcastRing::Cursor& cursor) noexcept {
    return static_cast<const T*>(cursor.block.get())[(cursor.next - 1) % in_a_block];
  }

  /// Makes an `Answer` from `tags` and the message that `cursor` has just passed.
  template <class Answer, class... Tags>
  static Answer copy_out(BroadcastRing::Cursor& cursor, Tags... tags) {
    if constexpr (shares_block) {
      return Answer(tags..., peek(cursor));
    } else {
      const BroadcastRing::Block block = std::move(cursor.block);
      cursor.block_end = 0;
      return Answer(tags..., *static_cast<const T*>(block.get()));
    }
  }

 private:
  struct Bytes {
    Bytes() noexcept {}  // NOLINT(modernize-use-equals-default): that would fill the block with zeros
    alignas(T) std::array<std::byte, in_a_block * sizeof(T)> bytes;
  };

  static BroadcastRing::Block make_block() { return make_pooled<Bytes>(); }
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
  /// Makes this empty receiver one of `ring`, after the latest message.
  void subscribe_to(BroadcastRing& ring) {
    state_ = ring.shared_from_this();
    cursor_ = ring.subscribe(nullptr);
  }

  BroadcastRing::Cursor cursor_;
};

/// The future of `BroadcastReceiver::recv` and, with `skip`, of `WatchReceiver::changed`.
template <class T>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] RingRecv {
 public:
  RingRecv(BroadcastRing& ring, BroadcastRing::Cursor& cursor, bool skip) noexcept
      : waiting_(ring), cursor_(&cursor), skip_(skip) {}

  Poll<Result<T>> poll(Context& cx) {
    if (!cx.spend_budget()) return pending;
    const Errc error = waiting_.primitive->read(*cursor_, skip_, &waiting_.waiter, cx.waker());
    if (error == Errc::empty) return pending;
    if (error != Errc()) return error;
    return RingStorage<T>::template copy_out<Poll<Result<T>>>(*cursor_, std::in_place, std::in_place);
  }

  void describe(Inspector& inspector) const {
    waiting_.describe(inspector, skip_ ? "a watched value" : "a broadcast", skip_ ? "watch" : "broadcast",
                      signature_with<T>());
  }

 private:
  Waiting<BroadcastRing, &BroadcastRing::withdraw_reader> waiting_;
  BroadcastRing::Cursor* cursor_;
  bool skip_;
};

/// The future of `WatchReceiver::wait_for`.
template <class T, class Predicate, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] WaitFor {
 public:
  static constexpr bool from_miscompiled_closure = miscompiled;

  WaitFor(BroadcastRing& ring, BroadcastRing::Cursor& cursor, Predicate predicate)
      : waiting_(ring), cursor_(&cursor), predicate_(std::move(predicate)) {}

  Poll<Result<T>> poll(Context& cx) {
    while (cx.spend_budget()) {
      if (cursor_->next != refused_at_) {
        // The receiver has seen a value that the predicate has not.
        waiting_.stop();
        waiting_.primitive->read_latest(*cursor_);
      } else if (const Errc error = waiting_.primitive->read(*cursor_, true, &waiting_.waiter, cx.waker());
                 error != Errc()) {
        if (error == Errc::empty) return pending;
        return error;
      }
      // This cursor has the value's block, so the receiver does not keep an old value alive while it waits.
      const BroadcastRing::Cursor tested = {.next = cursor_->next, .block = std::move(cursor_->block)};
      cursor_->block_end = 0;
      const T& value = RingStorage<T>::peek(tested);
      if (std::invoke(predicate_, value)) return Poll<Result<T>>(std::in_place, std::in_place, value);
      refused_at_ = tested.next;
    }
    return pending;
  }

  void describe(Inspector& inspector) const {
    waiting_.describe(inspector, "a watched value", "watch", signature_with<T>());
  }

 private:
  Waiting<BroadcastRing, &BroadcastRing::withdraw_reader> waiting_;
  BroadcastRing::Cursor* cursor_;
  /// The cursor's position after the last value that the predicate refused. A watch's cursor is never at 0.
  std::uint64_t refused_at_ = 0;
  Predicate predicate_;
};

/// The sending end of a `broadcast` or `watch` channel. A sender can be copied, and used from any thread. It must
/// outlive the futures that it makes.
template <class T, class Receiver>
class RingSender : public ChannelEnd<BroadcastRing> {
 public:
  using ChannelEnd::ChannelEnd;

  /// Sends without waiting.
  ///
  /// Errors: `Errc::closed` if there is no receiver just now.
  Result<void> send(T message) const { return RingStorage<T>::publish(state(), std::move(message)); }

  /// Only a watch has this. Calls `modify` once with a copy of the latest value, and sends that copy, even if there is
  /// no receiver. `modify` changes the copy in place and returns nothing. A concurrent `send` counts as coming
  /// afterwards, so it replaces the copy, which no receiver then sees.
  ///
  /// Other calls of `send_modify` on this channel block their threads meanwhile, so `modify` must be short and must not
  /// wait.
  ///
  /// Errors: if `modify` throws, nothing is sent. If it calls `send_modify` on this channel itself, that call throws
  /// `UsageError`.
  template <std::invocable<T&> Modify>
    requires std::same_as<Receiver, WatchReceiver<T>> && std::is_void_v<std::invoke_result_t<Modify, T&>>
  void send_modify(Modify&& modify) const {
    BroadcastRing::Modification modification(state());
    T value(RingStorage<T>::peek(modification.original()));
    std::invoke(std::forward<Modify>(modify), value);
    static_cast<void>(RingStorage<T>::publish(modification, std::move(value)));  // it fails only if nobody receives
  }

  /// Returns a new receiver, which counts every message sent so far as seen.
  Receiver subscribe() const {
    Receiver receiver;
    receiver.subscribe_to(state());
    return receiver;
  }

  /// Returns a weak sender, which does not keep the channel open.
  WeakEnd<RingSender, BroadcastRing> downgrade() const { return WeakEnd<RingSender, BroadcastRing>(state_); }

  /// The number of receivers just now.
  std::size_t receiver_count() const { return state().receiver_count(); }

  /// True while there is no receiver.
  bool is_closed() const { return state().is_closed(); }
  /// Waits until there is no receiver.
  ///
  /// Errors: none.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Closed<BroadcastRing> closed() const { return Closed<BroadcastRing>(state()); }
};

}  // namespace rouse::detail
