// The pool's lower level. An arena holds slabs of equal blocks, which it maps from the kernel and unmaps when they are
// empty. Any thread may call these functions.
#pragma once

#include <cstddef>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

constexpr std::size_t block_size_of(std::size_t size_class) noexcept { return (size_class + 1) * pool_alignment; }
/// Returns the strictest alignment that a type of this size can need.
constexpr std::size_t alignment_for(std::size_t size) noexcept { return size & -size; }

struct BlockChain {
  FreeBlock* first = nullptr;
  std::size_t count = 0;
};

/// A thread counts as a user of its arena between `enter_arena` and `leave_arena`. An arena without users keeps no
/// empty slab, and other arenas take its free blocks before they map more memory.
void enter_arena() noexcept;
void leave_arena() noexcept;

/// Takes at least one block, from the calling thread's arena if it has any. The chain has at most `wanted` blocks,
/// except that a slab's whole free list is taken if it has at most `room` blocks. Throws `std::bad_alloc`.
BlockChain take_blocks(std::size_t size_class, std::size_t wanted, std::size_t room);

/// Gives each block of a null-terminated chain back to its slab, whichever arena the slab belongs to.
void return_blocks(FreeBlock* first) noexcept;

}  // namespace rouse::detail
