// A core's local queue, which is a ring that grows. Only its owner, the thread that has the core, pushes, pops and
// resizes. Any thread may steal. Everybody takes from the head, so tasks leave in the order in which they came.
//
// The head is two indices in one word. A thief first claims its tasks by moving `next`, and copies them afterwards, so
// a busy owner cannot make the thief start over. `in_use` stays behind until the copy is done, which keeps the owner
// from reusing those slots and turns other thieves away. To replace the ring, the owner turns thieves away likewise.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>

#include <rouse/detail/core/atomics.hpp>

#include "core/chaos.hpp"
#include "scheduler/tuning.hpp"

namespace rouse::detail {

/// `T` is a pointer. The capacity is a power of two, because the indices wrap.
template <class T>
class alignas(cache_line) LocalQueue {
 public:
  LocalQueue() : slots_(new Plain<T>[first_queue_capacity]) {}
  LocalQueue(const LocalQueue&) = delete;
  LocalQueue& operator=(const LocalQueue&) = delete;
  ~LocalQueue() { delete[] slots(); }

  /// Owner only. Returns false if the ring is full and cannot grow now, for lack of memory or because of a thief.
  [[gnu::always_inline]] bool push(T item) noexcept {
    const std::uint32_t tail = pushed();
    if (tail == known_limit_ && !make_room()) [[unlikely]]
      return false;
    slots()[tail & mask_] = item;
    tail_.store(tail + 1, std::memory_order_release);  // pairs with the acquire in take_half()
    return true;
  }

  /// Owner only. Returns null if the queue is empty. Relaxed is enough, since the owner wrote the slots itself.
  [[gnu::always_inline]] T pop() noexcept {
    const std::uint32_t tail = pushed();
    for (std::uint64_t word = head_.load(std::memory_order_relaxed);;) {
      const Head head(word);
      if (head.next == tail) return nullptr;
      const Head moved(head.is_being_stolen_from() ? head.in_use : head.next + 1, head.next + 1);
      if (head_.compare_exchange_weak(word, moved.word(), std::memory_order_relaxed)) return slots()[head.next & mask_];
    }
  }

  /// Owner only. Gives back the memory that a burst has taken.
  void shrink() noexcept {
    if (capacity() > kept_queue_capacity && size() <= capacity() / 8) [[unlikely]]
      resize(size() == 0 ? kept_queue_capacity : std::max(capacity() / 4, kept_queue_capacity));
  }

  /// Owner only. How many items have been pushed. The count wraps. The load is relaxed, as only the owner writes it.
  std::uint32_t pushed() const noexcept { return tail_.load(std::memory_order_relaxed); }
  /// Owner only. How many items are still queued of those that were pushed until `pushed()` gave `mark`.
  std::uint32_t left_before(std::uint32_t mark) const noexcept {
    const std::uint32_t next = Head(head_.load(std::memory_order_relaxed)).next;
    return mark - next <= pushed() - next ? mark - next : 0;
  }

  /// From any thread. Moves the older half of the items, rounded up, to `out`, or as many as fit there. Returns how
  /// many it moved, which is none while another thread is stealing.
  std::size_t take_half(std::span<T> out) noexcept {
    // The head's acquires pair with its releases, so that the tail read next is no older than the last thief's, and the
    // ring is the latest. The owner's pops release nothing, so the tail may still seem to be behind the head.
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
    for (std::uint32_t i = 0; i < count; ++i) out[i] = slots()[(first + i) & mask_];

    word = Head(first, first + count).word();
    while (!head_.compare_exchange_weak(word, Head(Head(word).next, Head(word).next).word(), std::memory_order_release,
                                        std::memory_order_relaxed)) {
    }
    return count;
  }

  /// From any thread. The answer may be out of date, unless a fence comes before the call.
  [[gnu::always_inline]] std::size_t size() const noexcept {
    const Head head(head_.load(std::memory_order_relaxed));
    return static_cast<std::size_t>(std::max(static_cast<std::int32_t>(pushed() - head.next), 0));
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

  /// The difference of two indices must fit in a signed integer.
  static constexpr std::uint32_t largest_capacity = 1U << 30;

  Plain<T>* slots() const noexcept { return slots_; }
  std::uint32_t capacity() const noexcept { return mask_ + 1; }

  [[gnu::noinline]] bool make_room() noexcept {
    // Pairs with the release in take_half(): the thief has finished reading the slots that are reused.
    known_limit_ = Head(head_.load(std::memory_order_acquire)).in_use + capacity();
    return pushed() != known_limit_ || (capacity() < largest_capacity && resize(2 * capacity()));
  }

  /// Changes nothing, and returns false, if there is no memory or a thief is at work.
  [[gnu::noinline]] bool resize(std::uint32_t new_capacity) noexcept {
    std::uint64_t word = head_.load(std::memory_order_relaxed);
    const Head head(word);
    if (head.is_being_stolen_from()) return false;
    std::unique_ptr<Plain<T>[]> ring(new (std::nothrow) Plain<T>[new_capacity]);  // NOLINT(modernize-avoid-c-arrays)
    // The acquire pairs with the release in take_half(): the last thief has finished with the old ring.
    if (!ring || !head_.compare_exchange_strong(word, Head(head.next - 1, head.next).word(), std::memory_order_acquire))
      return false;
    racy_point();
    for (std::uint32_t i = head.next; i != pushed(); ++i) ring[i & (new_capacity - 1)] = slots()[i & mask_];
    Plain<T>* const old = slots();
    slots_ = ring.release();
    mask_ = new_capacity - 1;
    known_limit_ = head.next + new_capacity;
    head_.store(word, std::memory_order_release);  // pairs with the acquire in take_half()
    delete[] old;
    return true;
  }

  Atomic<std::uint64_t> head_{0};
  Atomic<std::uint32_t> tail_{0};
  /// The owner may push up to this index without reading the head again.
  std::uint32_t known_limit_ = first_queue_capacity;
  Plain<Plain<T>*> slots_;
  Plain<std::uint32_t> mask_ = first_queue_capacity - 1;
};

}  // namespace rouse::detail
