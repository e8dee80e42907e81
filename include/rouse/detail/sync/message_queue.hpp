#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// A message as a channel stores it. A slot is one word, so no constructor or destructor of a user's type runs under
/// the channel's lock.
using MessageSlot = std::uint64_t;

/// Converts between a `T` and a slot. A small trivial value is stored inline. Any other value is moved to a box from
/// the pool, and the slot holds the address of the box.
template <class T>
struct Packing {
  static constexpr bool is_inline =
      std::is_trivial_v<T> && sizeof(T) <= sizeof(MessageSlot) && std::is_copy_constructible_v<T>;

  template <class U>
  static MessageSlot pack(U&& message) {
    if constexpr (is_inline) {
      const T value(std::forward<U>(message));
      MessageSlot slot = 0;
      std::memcpy(&slot, std::addressof(value), sizeof(T));
      return slot;
    } else {
      return reinterpret_cast<std::uintptr_t>(new Box(std::in_place, std::forward<U>(message)));
    }
  }

  /// Passes the message to `use` as an rvalue, frees its box if it has one, and returns what `use` returned.
  template <class Use>
  static auto unpack(MessageSlot slot, Use use) {
    if constexpr (is_inline) {
      T value;
      std::memcpy(static_cast<void*>(std::addressof(value)), &slot, sizeof(T));
      return use(std::move(value));
    } else {
      return use(std::move(open(slot)->message));
    }
  }

  static void discard([[maybe_unused]] MessageSlot slot) noexcept {
    if constexpr (!is_inline) open(slot).reset();
  }

 private:
  struct Box : Pooled {
    template <class U>
    Box(std::in_place_t, U&& from) : message(std::forward<U>(from)) {}
    T message;
  };

  static std::unique_ptr<Box> open(MessageSlot slot) noexcept {
    return std::unique_ptr<Box>(reinterpret_cast<Box*>(slot));  // NOLINT(performance-no-int-to-ptr)
  }
};

/// Owns a message that is ready to be sent.
template <class T>
class PackedMessage {
 public:
  explicit PackedMessage(T&& message) : slot_(Packing<T>::pack(std::move(message))) {}
  PackedMessage(PackedMessage&& other) noexcept : slot_(other.slot_) { other.release(); }
  ~PackedMessage() { Packing<T>::discard(slot_); }

  MessageSlot slot() const {
    if (!Packing<T>::is_inline && slot_ == 0) throw_usage_error("send() was polled again after it had finished");
    return slot_;
  }
  /// Gives up the message's box, which the channel owns now.
  void release() noexcept {
    if constexpr (!Packing<T>::is_inline) slot_ = 0;
  }

 private:
  MessageSlot slot_;
};

/// A FIFO queue of slots, in a chain of blocks that grows and shrinks with the queue. The channel's lock guards it.
class MessageQueue {
 public:
  /// `expected` is the most messages that the queue will usually hold. A small queue gets small blocks.
  explicit MessageQueue(std::size_t expected) noexcept;
  MessageQueue(const MessageQueue&) = delete;
  MessageQueue& operator=(const MessageQueue&) = delete;
  ~MessageQueue();

  bool has_room() const noexcept { return back_ != back_end_; }

  /// Makes `has_room` true, as `push` requires. Throws `std::bad_alloc`.
  void make_room() {
    if (!has_room()) [[unlikely]]
      add_block();
  }

  void push(MessageSlot slot) noexcept {
    ROUSE_ASSERT(has_room(), "room is made before a message is pushed");
    *back_++ = slot;
  }

  MessageSlot pop() noexcept {
    ROUSE_ASSERT(front_ != back_, "the queue holds a message for each permit that a receiver can take");
    if (front_ == front_end_) [[unlikely]]
      drop_block();
    const MessageSlot slot = *front_++;
    // An empty queue starts again at the beginning of its block, so a channel that keeps up allocates no more.
    if (front_ == back_ && front_end_ == back_end_) front_ = back_ = back_end_ - block_size_;
    return slot;
  }

 private:
  void add_block();
  void drop_block() noexcept;
  void free_block(MessageSlot* end) const noexcept;

  // The word after a block's slots holds the address of the next block.
  MessageSlot* front_ = nullptr;
  MessageSlot* front_end_ = nullptr;
  MessageSlot* back_ = nullptr;
  MessageSlot* back_end_ = nullptr;
  std::size_t block_size_;
};

}  // namespace rouse::detail
