#include "coro/arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <mutex>
#include <new>

#include <rouse/core/list.hpp>
#include <rouse/core/spin_lock.hpp>

#include "core/threads.hpp"

namespace rouse::detail {
namespace {

/// Slabs are aligned to their size, so a block finds its own. Larger ones would mean fewer system calls, but one live
/// block keeps a whole slab.
constexpr std::size_t slab_size = std::size_t{128} * 1024;
/// The empty slabs that an arena keeps, so that a load that rises and falls a little makes no system calls.
constexpr std::size_t most_spare_slabs = 8;
/// A size that has filled this many slabs will likely fill the next, whose pages then come at once, not a fault each.
constexpr std::size_t slabs_before_burst = 4;
/// `MADV_POPULATE_WRITE`, from Linux 5.14, which older headers lack. Where it fails, each page comes when touched.
constexpr int populate_pages = 23;
constexpr std::size_t arena_count = 64;

class Arena;

struct alignas(cache_line) Slab : ListLinks<Slab> {
  Slab(Arena& owner, std::size_t kind) noexcept : arena(owner), size_class(kind), untouched(first_offset()) {}

  static Slab& of(void* block) noexcept {
    return *reinterpret_cast<Slab*>(static_cast<char*>(block) - reinterpret_cast<std::uintptr_t>(block) % slab_size);
  }

  std::size_t first_offset() const noexcept { return std::max(sizeof(Slab), alignment_for(block_size_of(size_class))); }
  bool is_exhausted() const noexcept { return free == nullptr && untouched + block_size_of(size_class) > slab_size; }

  FreeBlock* take() noexcept {
    ++blocks_out;
    if (free) return std::exchange(free, free->next);
    const std::size_t offset = std::exchange(untouched, untouched + block_size_of(size_class));
    return reinterpret_cast<FreeBlock*>(reinterpret_cast<char*>(this) + offset);
  }

  BlockChain take_chain(std::size_t wanted, std::size_t room) noexcept {
    // Walking blocks that another core has freed costs a cache miss for each.
    if (const std::size_t freed = (untouched - first_offset()) / block_size_of(size_class) - blocks_out;
        freed > 0 && freed <= room) {
      blocks_out += freed;
      return {std::exchange(free, nullptr), freed};
    }
    BlockChain chain;
    FreeBlock** end = &chain.first;
    for (; chain.count < wanted && !is_exhausted(); ++chain.count) {
      *end = take();
      end = &(*end)->next;
    }
    *end = nullptr;
    return chain;
  }

  Arena& arena;
  std::size_t size_class;
  FreeBlock* free = nullptr;
  std::size_t untouched;  ///< Blocks are cut as needed, so a quiet size touches few pages.
  std::size_t blocks_out = 0;
};

static_assert(std::has_single_bit(sizeof(Slab)), "the first block must be aligned as the others are");

char* map(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<char*>(start);
}

void* map_slab() {
  // The kernel usually places it right below the last one, which was aligned.
  char* start = map(slab_size);
  if (reinterpret_cast<std::uintptr_t>(start) % slab_size == 0) return start;
  munmap(start, slab_size);

  start = map(2 * slab_size);
  char* slab = reinterpret_cast<char*>(&Slab::of(start + slab_size));
  munmap(start, slab - start);
  if (slab != start + slab_size) munmap(slab + slab_size, start + slab_size - slab);
  return slab;
}

class alignas(cache_line) Arena {
 public:
  BlockChain take(std::size_t size_class, std::size_t wanted, std::size_t room) {
    std::unique_lock guard(lock);
    List<Slab>& slabs = with_room_[size_class];
    if (slabs.is_empty()) {
      void* memory = spare_.pop_front();
      if (memory) {
        --spare_count_;
      } else {
        const bool in_burst = in_use_[size_class] >= slabs_before_burst;
        guard.unlock();
        memory = map_slab();
        if (in_burst) madvise(memory, slab_size, populate_pages);
        guard.lock();
        ++mapped;
      }
      slabs.push_back(*new (memory) Slab(*this, size_class));
      ++in_use_[size_class];
    }

    Slab& slab = *slabs.front();
    const BlockChain chain = slab.take_chain(wanted, room);
    if (slab.is_exhausted()) slabs.remove(slab);
    return chain;
  }

  void give_back(Slab& slab, FreeBlock* first, FreeBlock* last, std::size_t count) noexcept {
    {
      const std::lock_guard guard(lock);
      List<Slab>& slabs = with_room_[slab.size_class];
      last->next = std::exchange(slab.free, first);
      if (!slab.is_linked()) slabs.push_back(slab);
      slab.blocks_out -= count;
      if (slab.blocks_out > 0) return;

      slabs.remove(slab);
      --in_use_[slab.size_class];
      if (spare_count_ < most_spare_slabs) {
        spare_.push_front(slab);
        ++spare_count_;
        return;
      }
      --mapped;
    }
    munmap(&slab, slab_size);
  }

  SpinLock lock;
  std::size_t mapped = 0;

 private:
  std::array<List<Slab>, size_classes> with_room_;
  std::array<std::uint32_t, size_classes> in_use_{};
  List<Slab> spare_;
  std::size_t spare_count_ = 0;
};

constinit std::array<Arena, arena_count> arenas;

}  // namespace

BlockChain take_blocks(std::size_t size_class, std::size_t wanted, std::size_t room) {
  return own_shard<arenas>().take(size_class, wanted, room);
}

void return_blocks(FreeBlock* first) noexcept {
  while (first) {
    Slab& slab = Slab::of(first);
    FreeBlock* last = first;
    std::size_t count = 1;
    for (; last->next && &Slab::of(last->next) == &slab; ++count) last = last->next;
    FreeBlock* rest = last->next;
    slab.arena.give_back(slab, first, last, count);
    first = rest;
  }
}

std::size_t pool_footprint() noexcept { return sum_over_shards(arenas, &Arena::mapped) * slab_size; }

}  // namespace rouse::detail
