// Each thread allocates from one arena, which several threads may share, and any thread may return blocks to any arena.
// An arena's lock guards the arena and its slabs. A slab's `arena` and `size_class` do not change while any of its
// blocks is in use, so a thread that holds a block may read them without the lock.
#include "coro/arena.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <limits>
#include <mutex>
#include <new>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>

#include "thread/shards.hpp"

namespace rouse::detail {
namespace {

/// Slabs are aligned to their size, so a block's address gives its slab. Larger slabs would mean fewer system calls,
/// but one live block keeps a whole slab mapped.
constexpr std::size_t slab_size = std::size_t{128} * 1024;
/// The number of empty slabs that an arena keeps, so that a load that rises and falls a little makes no system calls.
constexpr std::size_t most_spare_slabs = 8;
/// A size class that has filled this many slabs will probably fill the next slab too. The pages of that slab are
/// therefore populated in one call, and not by a fault for each page.
constexpr std::size_t slabs_before_burst = 4;
/// `MADV_POPULATE_WRITE`, from Linux 5.14, which older headers lack. Where the advice fails, each page is faulted in
/// when it is first touched.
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
    // The free list is handed over whole if it fits, because walking blocks that another CPU core has freed costs a
    // cache miss for each block.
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
  /// The offset of the first block that has never been used. Blocks are cut as needed, so a size class that is little
  /// used touches few pages.
  std::size_t untouched;
  std::size_t blocks_out = 0;
};

static_assert(std::has_single_bit(sizeof(Slab)), "the first block must be aligned as the others are");

char* map(std::size_t size) {
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return static_cast<char*>(start);
}

void* map_slab() {
  // The kernel usually places a mapping right below the previous slab, which was aligned.
  char* start = map(slab_size);
  if (reinterpret_cast<std::uintptr_t>(start) % slab_size == 0) return start;
  munmap(start, slab_size);

  start = map(2 * slab_size);
  char* slab = reinterpret_cast<char*>(&Slab::of(start + slab_size));
  munmap(start, slab - start);
  if (slab != start + slab_size) munmap(slab + slab_size, start + slab_size - slab);
  return slab;
}

/// Has a bit for each arena that has slabs and no users. The bits are only a hint, since they are read without the
/// locks.
constinit std::atomic<std::uint64_t> unused_arenas = 0;
static_assert(arena_count <= std::numeric_limits<std::uint64_t>::digits);

class alignas(cache_line) Arena {
 public:
  /// Returns an empty chain if none of the arena's slabs of that size class has a free block.
  BlockChain take_free(std::size_t size_class, std::size_t wanted, std::size_t room) noexcept {
    const std::lock_guard guard(lock);
    return with_room_[size_class].is_empty() ? BlockChain() : take_from_first_slab(size_class, wanted, room);
  }

  BlockChain take_from_new_slab(std::size_t size_class, std::size_t wanted, std::size_t room) {
    std::unique_lock guard(lock);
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
    with_room_[size_class].push_back(*new (memory) Slab(*this, size_class));
    ++in_use_[size_class];
    return take_from_first_slab(size_class, wanted, room);
  }

  void enter() noexcept {
    const std::lock_guard guard(lock);
    ++users_;
    publish_whether_unused();
  }

  void leave() noexcept {
    std::unique_lock guard(lock);
    ROUSE_ASSERT(users_ > 0, "a thread leaves only an arena that it has entered");
    if (--users_ > 0) return;
    List<Slab> unused = std::exchange(spare_, {});
    mapped -= std::exchange(spare_count_, 0);
    publish_whether_unused();
    guard.unlock();
    while (Slab* slab = unused.pop_front()) munmap(slab, slab_size);
  }

  void give_back(Slab& slab, FreeBlock* first, FreeBlock* last, std::size_t count) noexcept {
    {
      const std::lock_guard guard(lock);
      List<Slab>& slabs = with_room_[slab.size_class];
      last->next = std::exchange(slab.free, first);
      if (!slab.is_linked()) slabs.push_back(slab);
      ROUSE_ASSERT(count <= slab.blocks_out, "a slab gets back no more blocks than it has handed out");
      slab.blocks_out -= count;
      if (slab.blocks_out > 0) return;

      slabs.remove(slab);
      --in_use_[slab.size_class];
      if (spare_count_ < most_spare_slabs && users_ > 0) {
        spare_.push_front(slab);
        ++spare_count_;
        return;
      }
      if (--mapped == 0) publish_whether_unused();
    }
    munmap(&slab, slab_size);
  }

  SpinLock lock;
  std::size_t mapped = 0;

 private:
  BlockChain take_from_first_slab(std::size_t size_class, std::size_t wanted, std::size_t room) noexcept {
    Slab& slab = *with_room_[size_class].front();
    const BlockChain chain = slab.take_chain(wanted, room);
    if (slab.is_exhausted()) with_room_[size_class].remove(slab);
    return chain;
  }

  void publish_whether_unused() const noexcept;

  std::size_t users_ = 0;
  std::array<List<Slab>, size_classes> with_room_;
  std::array<std::uint32_t, size_classes> in_use_{};
  List<Slab> spare_;
  std::size_t spare_count_ = 0;
};

constinit std::array<Arena, arena_count> arenas;

void Arena::publish_whether_unused() const noexcept {
  const std::uint64_t bit = std::uint64_t{1} << (this - arenas.data());
  users_ == 0 && mapped > 0 ? unused_arenas.fetch_or(bit) : unused_arenas.fetch_and(~bit);
}

}  // namespace

void enter_arena() noexcept { own_shard<arenas>().enter(); }

void leave_arena() noexcept { own_shard<arenas>().leave(); }

BlockChain take_blocks(std::size_t size_class, std::size_t wanted, std::size_t room) {
  Arena& own = own_shard<arenas>();
  BlockChain chain = own.take_free(size_class, wanted, room);
  for (std::uint64_t unused = unused_arenas; chain.count == 0 && unused != 0; unused &= unused - 1) {
    chain = arenas[std::countr_zero(unused)].take_free(size_class, wanted, room);
  }
  return chain.count > 0 ? chain : own.take_from_new_slab(size_class, wanted, room);
}

std::size_t size_class_of_block(void* block) noexcept { return Slab::of(block).size_class; }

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
