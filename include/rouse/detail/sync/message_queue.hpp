#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// A message as a channel holds it: one word, so that no constructor or destructor of a user's runs under the lock.
using Parcel = std::uint64_t;

/// A small plain value is its own parcel. Any other is put in a box from the pool.
template <class T>
struct Packing {
  static constexpr bool is_inline =
      std::is_trivial_v<T> && sizeof(T) <= sizeof(Parcel) && std::is_copy_constructible_v<T>;

  template <class U>
  static Parcel pack(U&& message) {
    if constexpr (is_inline) {
      const T value(std::forward<U>(message));
      Parcel parcel = 0;
      std::memcpy(&parcel, std::addressof(value), sizeof(T));
      return parcel;
    } else {
      return reinterpret_cast<std::uintptr_t>(new Box(std::in_place, std::forward<U>(message)));
    }
  }

  /// Returns `use(message)`, which gets the message as an rvalue.
  template <class Use>
  static auto unpack(Parcel parcel, Use use) {
    if constexpr (is_inline) {
      T value;
      std::memcpy(static_cast<void*>(std::addressof(value)), &parcel, sizeof(T));
      return use(std::move(value));
    } else {
      return use(std::move(open(parcel)->message));
    }
  }

  static void discard([[maybe_unused]] Parcel parcel) noexcept {
    if constexpr (!is_inline) open(parcel).reset();
  }

 private:
  struct Box : Pooled {
    template <class U>
    Box(std::in_place_t, U&& from) : message(std::forward<U>(from)) {}
    T message;
  };

  static std::unique_ptr<Box> open(Parcel parcel) noexcept {
    return std::unique_ptr<Box>(reinterpret_cast<Box*>(parcel));  // NOLINT(performance-no-int-to-ptr)
  }
};

/// A queue of parcels, in a chain of blocks that grows and shrinks with it.
class MessageQueue {
 public:
  /// `expected` is the most that it will usually hold. Small queues get small blocks.
  explicit MessageQueue(std::size_t expected) noexcept;
  MessageQueue(const MessageQueue&) = delete;
  MessageQueue& operator=(const MessageQueue&) = delete;
  ~MessageQueue();

  bool has_room() const noexcept { return back_ != back_end_; }

  /// Call this before `push`. Throws `std::bad_alloc`.
  void make_room() {
    if (!has_room()) [[unlikely]]
      add_block();
  }

  void push(Parcel parcel) noexcept { *back_++ = parcel; }

  /// It must not be empty.
  Parcel pop() noexcept {
    if (front_ == front_end_) [[unlikely]]
      drop_block();
    const Parcel parcel = *front_++;
    if (front_ == back_ && front_end_ == back_end_) front_ = back_ = back_end_ - block_size_;
    return parcel;
  }

 private:
  void add_block();
  void drop_block() noexcept;
  void free_block(Parcel* end) const noexcept;

  // The word after a block's parcels holds the address of the next block.
  Parcel* front_ = nullptr;
  Parcel* front_end_ = nullptr;
  Parcel* back_ = nullptr;
  Parcel* back_end_ = nullptr;
  std::size_t block_size_;
};

}  // namespace rouse::detail
