// A core's local queue, which is a ring of fixed size. Only its owner, the thread that has the core, pushes and pops.
// Any thread may steal. Everybody takes from the head, so tasks leave in the order in which they came.
//
// The head is two indices in one word. A thief first claims its tasks by moving `next`, and copies them afterwards, so
// a busy owner cannot make the thief start over. `in_use` stays behind until the copy is done, which keeps the owner
// from reusing those slots and turns other thieves away.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rouse/detail/core/atomics.hpp>

#include "core/chaos.hpp"

namespace rouse::detail {

/// `T` is a pointer. `capacity` is a power of two, because the indices wrap.
template <class T, std::uint32_t capacity>
class LocalQueue {
  static_assert((capacity & (capacity - 1)) == 0);

 public:
  /// Owner only. Returns false if the queue is full.
  bool push(T item) noexcept {
    const std::uint32_t tail = own_tail();
    if (tail == known_limit_) {
      // Pairs with the release in take_half(): the thief has finished reading the slots that are reused.
      known_limit_ = Head(head_.load(std::memory_order_acquire)).in_use + capacity;
      if (tail == known_limit_) return false;
    }
    slots_[tail % capacity] = item;
    tail_.store(tail + 1, std::memory_order_release);  // pairs with the acquire in take_half()
    return true;
  }

  /// Owner only. Returns null if the queue is empty. Relaxed is enough, since the owner wrote the slots itself.
  T pop() noexcept {
    const std::uint32_t tail = own_tail();
    for (std::uint64_t word = head_.load(std::memory_order_relaxed);;) {
      const Head head(word);
      if (head.next == tail) return nullptr;
      const Head moved(head.is_being_stolen_from() ? head.in_use : head.next + 1, head.next + 1);
      if (head_.compare_exchange_weak(word, moved.word(), std::memory_order_relaxed))
        return slots_[head.next % capacity];
    }
  }

  /// From any thread. Moves the older half of the items, rounded up, to `out`, or as many as fit there. Returns how
  /// many it moved, which is none while another thread is stealing.
  std::size_t take_half(std::span<T> out) noexcept {
    // The head's acquires pair with its releases, so that the tail read next is no older than the last thief's. The
    // owner's pops release nothing, so the tail may still seem to be behind the head.
    std::uint64_t word = head_.load(std::memory_order_acquire);
    std::uint32_t first = 0;
    std::uint32_t count = 0;
    do {
      const Head head(word);
      const auto queued = static_cast<std::int32_t>(tail_.load(std::memory_order_acquire) - head.next);
      if (queued <= 0 || head.is_being_stolen_from()) return 0;
      first = head.next;
      count = static_cast<std::uint32_t>(std::min<std::size_t>(queued - queued / 2, out.size()));
    } while (!head_.compare_exchange_weak(word, Head(first, first + count).word(), std::memory_order_acquire));

    racy_point();
    for (std::uint32_t i = 0; i < count; ++i) out[i] = slots_[(first + i) % capacity];

    word = Head(first, first + count).word();
    while (!head_.compare_exchange_weak(word, Head(Head(word).next, Head(word).next).word(), std::memory_order_release,
                                        std::memory_order_relaxed)) {
    }
    return count;
  }

  /// From any thread. The answer may be out of date, unless a fence comes before the call.
  std::size_t size() const noexcept {
    const Head head(head_.load(std::memory_order_relaxed));
    return static_cast<std::size_t>(std::max(static_cast<std::int32_t>(own_tail() - head.next), 0));
  }

 private:
  struct Head {
    Head(std::uint32_t in_use_index, std::uint32_t next_index) noexcept : in_use(in_use_index), next(next_index) {}
    explicit Head(std::uint64_t word) noexcept
        : in_use(static_cast<std::uint32_t>(word >> 32)), next(static_cast<std::uint32_t>(word)) {}

    std::uint64_t word() const noexcept { return std::uint64_t{in_use} << 32 | next; }
    bool is_being_stolen_from() const noexcept { return in_use != next; }

    std::uint32_t in_use;  ///< The oldest slot that somebody may still read.
    std::uint32_t next;    ///< The oldest item that nobody has claimed.
  };

  // Relaxed is enough for the owner, which is the only thread that writes the tail.
  std::uint32_t own_tail() const noexcept { return tail_.load(std::memory_order_relaxed); }

  alignas(cache_line) Atomic<std::uint64_t> head_{0};
  Atomic<std::uint32_t> tail_{0};
  std::uint32_t known_limit_ = capacity;  ///< The owner may push up to this index without reading the head again.
  alignas(cache_line) std::array<Plain<T>, capacity> slots_{};
};

}  // namespace rouse::detail
