// Memory for what the library allocates often: coroutine frames, tasks, channels, messages, sockets and blocking calls.
// A block may be freed on any thread, and may outlive the thread that allocated it.
#pragma once

#include <cstddef>
#include <new>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/coro/bins.hpp>

namespace rouse::detail {

/// These two serve a block that is too large for a bin, or whose bin is empty or full.
void* allocate_slowly(std::size_t size);
void free_slowly(void* block, std::size_t size) noexcept;

/// Returns a block that is aligned for any type of the given size, which means to the largest power of two that divides
/// `size`. Throws `std::bad_alloc`.
[[gnu::always_inline]] inline void* pool_allocate(std::size_t size) {
  if (size <= largest_block) [[likely]] {
    Bin& bin = this_threads_bins()[size_class_of(size)];
    if (FreeBlock* block = bin.first) [[likely]] {
      ++bin.room;
      bin.first = block->next;
      // The next block may have been freed on another CPU core.
      __builtin_prefetch(bin.first, 1);
      return block;
    }
  }
  return allocate_slowly(size);
}

/// `size` must be the size that was passed to `pool_allocate`.
[[gnu::always_inline]] inline void pool_free(void* block, std::size_t size) noexcept {
  if (size <= largest_block) [[likely]] {
    Bin& bin = this_threads_bins()[size_class_of(size)];
    if (bin.room > 0) [[likely]] {
      ROUSE_ASSERT(size_class_of_block(block) == size_class_of(size),
                   "a block goes back to the size class that it came from");
      --bin.room;
      bin.first = ::new (block) FreeBlock{bin.first};
      return;
    }
  }
  free_slowly(block, size);
}

/// Sends every block to `operator new`, where a benchmark can count it. Call this before the pool's first use.
void bypass_pool() noexcept;

/// Returns the number of bytes that the pool has mapped at the moment.
std::size_t pool_footprint() noexcept;

/// A base for classes whose `new` uses the pool.
struct Pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  static void* operator new(std::size_t size) { return pool_allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { pool_free(block, size); }
};

}  // namespace rouse::detail
