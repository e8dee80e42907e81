// A Chase-Lev deque of fixed size. One thread, its owner, pushes and takes back at the bottom. Any other thread may
// steal from the top, and so gets the oldest item, which in a recursion is the largest.
//
// To take back, the owner lowers the bottom and then reads the top; a thief reads the top and then the bottom. A full
// fence in each means that they cannot both miss the other. They race for the last item by raising the top.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// `T` is a pointer.
template <class T, std::size_t capacity>
class ForkDeque {
 public:
  /// Owner only. The number of items. It may be too high just after a steal.
  std::size_t size_for_owner() const noexcept {
    // Pairs with the exchange in steal(): a slot is reused only after its thief has read it.
    return bottom_.load(std::memory_order_relaxed) - top_.load(std::memory_order_acquire);
  }

  /// Owner only, and only if `size_for_owner` has shown room.
  void push(T item) noexcept {
    const std::uint64_t bottom = bottom_.load(std::memory_order_relaxed);
    slots_[bottom % capacity].store(item, std::memory_order_relaxed);  // published by the next line
    bottom_.store(bottom + 1, std::memory_order_release);              // pairs with the load in steal()
  }

  /// Owner only. Undoes the latest push that has not been undone. Returns false if a thief has that item.
  bool take_back() noexcept {
    // Every store to the bottom releases, since a thief may read any of them.
    const std::uint64_t last = bottom_.load(std::memory_order_relaxed) - 1;
    bottom_.store(last, std::memory_order_release);
    full_fence();
    std::uint64_t top = top_.load(std::memory_order_relaxed);
    if (top < last) [[likely]]
      return true;
    const bool won = top == last && top_.compare_exchange_strong(top, top + 1, std::memory_order_seq_cst);
    bottom_.store(last + 1, std::memory_order_release);
    return won;
  }

  /// From any thread. Returns null if the deque is empty, or if another thread was quicker.
  T steal() noexcept {
    std::uint64_t top = top_.load(std::memory_order_acquire);
    full_fence();
    if (top >= bottom_.load(std::memory_order_acquire)) return nullptr;
    // If the slot has been reused, the top has moved and the exchange fails.
    const T item = slots_[top % capacity].load(std::memory_order_relaxed);
    return top_.compare_exchange_strong(top, top + 1, std::memory_order_seq_cst) ? item : nullptr;
  }

  /// From any thread. The answer may be out of date, unless a fence comes before the call.
  bool is_empty() const noexcept {
    return top_.load(std::memory_order_relaxed) >= bottom_.load(std::memory_order_relaxed);
  }

 private:
  alignas(cache_line) Atomic<std::uint64_t> top_{1};
  Atomic<std::uint64_t> bottom_{1};
  std::array<Atomic<T>, capacity> slots_{};
};

}  // namespace rouse::detail
