// The pool's lower level: slabs of equal blocks, mapped from the kernel and unmapped when they are empty.
#pragma once

#include <cstddef>

#include <rouse/detail/coro/pool.hpp>

namespace rouse::detail {

/// Larger requests go to `operator new`.
inline constexpr std::size_t largest_block = 2048;
inline constexpr std::size_t size_classes = largest_block / pool_alignment;

constexpr std::size_t size_class_of(std::size_t size) noexcept { return (size - 1) / pool_alignment; }
constexpr std::size_t block_size_of(std::size_t size_class) noexcept { return (size_class + 1) * pool_alignment; }
/// The most that a type of this size can need.
constexpr std::size_t alignment_for(std::size_t size) noexcept { return size & -size; }

struct FreeBlock {
  FreeBlock* next;
};

struct BlockChain {
  FreeBlock* first = nullptr;
  std::size_t count = 0;
};

/// A thread counts as a user of its arena between these two. An arena without users keeps no empty slab, and other
/// arenas take the blocks that are free in it before they map more.
void enter_arena() noexcept;
void leave_arena() noexcept;

/// At least one block and at most `wanted`, or `room` if they are chained already, from the calling thread's arena.
/// Throws `std::bad_alloc`.
BlockChain take_blocks(std::size_t size_class, std::size_t wanted, std::size_t room);

/// Gives each block of a null-terminated chain back to its slab, whichever arena that is in.
void return_blocks(FreeBlock* first) noexcept;

}  // namespace rouse::detail
