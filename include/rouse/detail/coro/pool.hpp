// Memory for coroutine frames and tasks. A block may be freed on any thread, and may outlive the one that took it.
#pragma once

#include <cstddef>
#include <new>

namespace rouse::detail {

inline constexpr std::size_t pool_alignment = 16;

/// The block is aligned for any type of that size: to the largest power of two that divides it.
void* pool_allocate(std::size_t size);
/// `size` is what was asked for.
void pool_free(void* block, std::size_t size) noexcept;

/// The bytes that the pool has mapped at the moment.
std::size_t pool_footprint() noexcept;

/// A base for classes whose `new` uses the pool.
struct Pooled {
  // NOLINTNEXTLINE(misc-new-delete-overloads): the sized form is the match
  static void* operator new(std::size_t size) { return pool_allocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { pool_free(block, size); }
};

}  // namespace rouse::detail
