// Memory for coroutine frames and tasks. A block may be freed on any thread, and may outlive the thread that allocated
// it.
#pragma once

#include <cstddef>
#include <new>

namespace rouse::detail {

inline constexpr std::size_t pool_alignment = 16;

/// Returns a block that is aligned for any type of the given size, which means to the largest power of two that divides
/// `size`. Throws `std::bad_alloc`.
void* pool_allocate(std::size_t size);
/// `size` must be the size that was passed to `pool_allocate`.
void pool_free(void* block, std::size_t size) noexcept;

/// Returns the number of bytes that the pool has mapped at the moment.
std::size_t pool_footprint() noexcept;

/// A base for classes whose `new` uses the pool.
struct Pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  static void* operator new(std::size_t size) { return pool_allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { pool_free(block, size); }
};

}  // namespace rouse::detail
