// The slow paths of the pool's upper level, which fill and empty the bins of the calling thread.
#include <rouse/detail/coro/pool.hpp>

#include <algorithm>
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

/// Stands in for the bins of a thread that has none. They are empty and have no room, so both fast paths fail without
/// writing to them. Two copies of the library that share `tls_bins` must share this object too, so it is not static.
constinit Bins no_bins;
/// `this_threads_bins` names this variable in an asm, where a link-time optimiser does not see the use.
[[gnu::used, gnu::tls_model("initial-exec")]] constinit thread_local Bins* tls_bins = &no_bins;

namespace {

/// A bin's capacity doubles when the bin runs empty, and halves when it overflows. So a thread that reuses blocks comes
/// to keep enough of them, and a thread that only frees keeps too few to pin many slabs.
constexpr std::uint32_t least_capacity = 64;
constexpr std::size_t most_bytes_in_a_bin = std::size_t{256} * 1024;
/// This limit bounds the time for which a refill keeps an arena locked.
constexpr std::size_t most_blocks_in_a_refill = 128;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool thread_is_ending = false;

void end_bins() noexcept {
  thread_is_ending = true;
  const std::unique_ptr<Bins> owned(std::exchange(tls_bins, &no_bins));
  for (const Bin& bin : *owned) return_blocks(bin.first);
  leave_arena();
}

bool has_bins() noexcept {
  if (tls_bins != &no_bins) return true;
  std::unique_ptr<Bins> made(thread_is_ending ? nullptr : new (std::nothrow) Bins);
  if (!made || !call_at_thread_end<end_bins>()) return false;
  tls_bins = made.release();
  enter_arena();
  return true;
}

constinit bool is_pool_bypassed = false;

/// The pool is bypassed under a sanitizer too, which must see each block being allocated and freed.
bool bypasses_pool(std::size_t size) noexcept {
  return size > largest_block || is_pool_bypassed || __lsan_do_leak_check != nullptr;
}

bool is_over_aligned(std::size_t size) noexcept { return alignment_for(size) > __STDCPP_DEFAULT_NEW_ALIGNMENT__; }

}  // namespace

void bypass_pool() noexcept { is_pool_bypassed = true; }

[[gnu::noinline]] Bins& look_up_bins() noexcept {
  // The asm keeps a link-time optimiser from finding the function pure, and merging two calls.
  asm volatile("");
  return *tls_bins;
}

[[gnu::noinline]] void* allocate_slowly(std::size_t size) {
  if (bypasses_pool(size)) {
    if (is_over_aligned(size)) return ::operator new(size, std::align_val_t(alignment_for(size)));
    return ::operator new(size);
  }
  const std::size_t size_class = size_class_of(size);
  if (!has_bins()) return take_blocks(size_class, 1, 1).first;

  Bin& bin = (*tls_bins)[size_class];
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
  if (!has_bins()) return return_blocks(freed);

  Bin& bin = (*tls_bins)[size_class_of(size)];
  return_blocks(bin.first);
  const std::uint32_t capacity = std::max(bin.capacity / 2, least_capacity);
  bin = {.first = freed, .room = capacity - 1, .capacity = capacity};
}

}  // namespace rouse::detail
