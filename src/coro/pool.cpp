// The pool's upper level: a cache of free blocks for each thread. Only that thread touches the cache, so the cache
// needs no atomic operation.
#include <rouse/detail/coro/pool.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

#include "coro/arena.hpp"
#include "thread/shards.hpp"

// The address of this function is null unless the program was built with AddressSanitizer or LeakSanitizer. The library
// itself need not have been.
extern "C" [[gnu::weak]] void __lsan_do_leak_check();  // NOLINT(readability-identifier-naming)

namespace rouse::detail {
namespace {

/// A bin's capacity doubles when the bin runs empty, and halves when it overflows. So a thread that reuses blocks comes
/// to keep enough of them, and a thread that only frees keeps too few to pin many slabs.
constexpr std::uint32_t least_capacity = 64;
constexpr std::size_t most_bytes_in_a_bin = std::size_t{256} * 1024;
/// This limit bounds the time for which a refill keeps an arena locked.
constexpr std::size_t most_blocks_in_a_refill = 128;

/// The cached blocks of one size class. `room` is the number of further blocks that the bin will accept.
struct Bin {
  FreeBlock* first = nullptr;
  std::uint32_t room = 0;
  std::uint32_t capacity = 0;
};

using Cache = std::array<Bin, size_classes>;

/// Stands in for the cache of a thread that has none. Its bins are empty and have no room, so both fast paths fail
/// without writing to it.
constinit Cache no_cache;
[[gnu::tls_model("initial-exec")]] constinit thread_local Cache* cache = &no_cache;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool thread_is_ending = false;

void end_cache() noexcept {
  thread_is_ending = true;
  const std::unique_ptr<Cache> owned(std::exchange(cache, &no_cache));
  for (const Bin& bin : *owned) return_blocks(bin.first);
  leave_arena();
}

bool has_cache() noexcept {
  if (cache != &no_cache) return true;
  std::unique_ptr<Cache> made(thread_is_ending ? nullptr : new (std::nothrow) Cache);
  if (!made || !call_at_thread_end<end_cache>()) return false;
  cache = made.release();
  enter_arena();
  return true;
}

/// The pool is bypassed under a sanitizer, which must see each block being allocated and freed.
bool bypasses_pool(std::size_t size) noexcept { return size > largest_block || __lsan_do_leak_check != nullptr; }

bool is_over_aligned(std::size_t size) noexcept { return alignment_for(size) > __STDCPP_DEFAULT_NEW_ALIGNMENT__; }

[[gnu::noinline]] void* allocate_slowly(std::size_t size) {
  if (bypasses_pool(size)) {
    if (is_over_aligned(size)) return ::operator new(size, std::align_val_t(alignment_for(size)));
    return ::operator new(size);
  }
  const std::size_t size_class = size_class_of(size);
  if (!has_cache()) return take_blocks(size_class, 1, 1).first;

  Bin& bin = (*cache)[size_class];
  const std::size_t capacity = std::clamp<std::size_t>(std::size_t{2} * bin.capacity, least_capacity,
                                                       most_bytes_in_a_bin / block_size_of(size_class));
  const BlockChain chain = take_blocks(size_class, std::min(capacity / 2, most_blocks_in_a_refill), capacity);
  bin = {.first = chain.first->next,
         .room = static_cast<std::uint32_t>(capacity - (chain.count - 1)),
         .capacity = static_cast<std::uint32_t>(capacity)};
  return chain.first;
}

[[gnu::noinline]] void free_slowly(void* block, std::size_t size) noexcept {
  if (bypasses_pool(size)) {
    // This choice is not written with `?:`, because clang 19 then makes both calls.
    if (is_over_aligned(size)) return ::operator delete(block, std::align_val_t(alignment_for(size)));
    return ::operator delete(block);
  }
  ROUSE_ASSERT(size_class_of_block(block) == size_class_of(size),
               "a block goes back to the size class that it came from");
  auto* freed = ::new (block) FreeBlock{nullptr};
  if (!has_cache()) return return_blocks(freed);

  Bin& bin = (*cache)[size_class_of(size)];
  return_blocks(bin.first);
  const std::uint32_t capacity = std::max(bin.capacity / 2, least_capacity);
  bin = {.first = freed, .room = capacity - 1, .capacity = capacity};
}

}  // namespace

void* pool_allocate(std::size_t size) {
  if (size <= largest_block) [[likely]] {
    Bin& bin = (*cache)[size_class_of(size)];
    if (bin.first) [[likely]] {
      ++bin.room;
      // The next block may have been freed on another CPU core.
      __builtin_prefetch(bin.first->next, 1);
      return std::exchange(bin.first, bin.first->next);
    }
  }
  return allocate_slowly(size);
}

void pool_free(void* block, std::size_t size) noexcept {
  if (size <= largest_block) [[likely]] {
    Bin& bin = (*cache)[size_class_of(size)];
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

}  // namespace rouse::detail
