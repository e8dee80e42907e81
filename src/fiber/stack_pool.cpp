// Stacks are cut from slabs, so that freeing them in any order cannot split the address space into more mappings than
// the kernel allows. A few are kept warm, with their pages. The rest give those back, and an unused slab is unmapped.
#include "fiber/stack_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <system_error>

#include <rouse/core/list.hpp>
#include <rouse/core/spin_lock.hpp>
#include <rouse/fiber/fiber.hpp>

#include "core/threads.hpp"

namespace rouse::detail {
namespace {

/// Wide enough that a frame with a large buffer does not step over it, and a whole page wherever Linux runs.
constexpr std::size_t guard_size = std::size_t{64} << 10;
/// `MADV_GUARD_INSTALL`, from Linux 6.13, which older headers lack.
constexpr int install_guard = 102;

/// For each size, a depot keeps this much of stack warm, and a slab holds this much.
constexpr std::size_t bytes_in_a_batch = std::size_t{32} << 20;
constexpr std::size_t most_warm_stacks = 128;
constexpr std::size_t most_stacks_in_a_slab = 64;
constexpr std::size_t depot_count = 64;

constexpr std::size_t stack_class_of(std::size_t size) noexcept {
  return static_cast<std::size_t>(std::countr_zero(size / FiberOptions::least_stack_size));
}

}  // namespace

class StackDepot;

struct StackSlab : ListLinks<StackSlab> {
  StackSlab(StackDepot& owner, std::size_t size)
      : depot(owner),
        stack_size(size),
        count(std::clamp<std::size_t>(bytes_in_a_batch / size, 1, most_stacks_in_a_slab)) {
    void* mapped = mmap(nullptr, count * stride(), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED) {
      throw std::system_error(errno, std::system_category(),
                              "no address space is left for a fiber's stack: see ulimit -v and vm.max_map_count");
    }
    start = static_cast<char*>(mapped);
    madvise(start, count * stride(), MADV_NOHUGEPAGE);  // which MAP_STACK implies only from Linux 6.7
  }
  StackSlab(const StackSlab&) = delete;
  StackSlab& operator=(const StackSlab&) = delete;
  ~StackSlab() { munmap(start, count * stride()); }

  /// An odd number of pages, or the stacks' tops would compete for a few sets of the TLB.
  std::size_t stride() const noexcept { return guard_size + stack_size + static_cast<std::size_t>(getpagesize()); }
  bool is_full() const noexcept { return static_cast<std::size_t>(std::popcount(taken)) == count; }
  std::uint64_t bit_of(const StackMemory& stack) const noexcept {
    return std::uint64_t{1} << static_cast<std::size_t>(stack.bottom - start) / stride();
  }

  StackDepot& depot;
  const std::size_t stack_size;
  const std::size_t count;
  char* start = nullptr;
  std::uint64_t taken = 0;  ///< A bit for each stack that is in use or warm.
};

namespace {

// Doing it again does no harm. A guard region adds no mapping, and mprotect() adds two.
bool guard_below(char* bottom) noexcept {
  return madvise(bottom - guard_size, guard_size, install_guard) == 0 ||
         mprotect(bottom - guard_size, guard_size, PROT_NONE) == 0;
}

}  // namespace

class alignas(cache_line) StackDepot {
 public:
  StackMemory take(std::size_t size) {
    Shelf& shelf = shelves_[stack_class_of(size)];
    std::unique_lock guard(lock);
    if (const WarmStack* warm = shelf.warm) {
      shelf.warm = warm->next;
      --shelf.warm_count;
      return warm->memory;
    }
    if (shelf.with_room.is_empty()) {
      guard.unlock();
      auto* added = new StackSlab(*this, size);
      guard.lock();
      shelf.with_room.push_back(*added);
      mapped += added->count;
    }

    StackSlab& slab = *shelf.with_room.front();
    const auto index = static_cast<std::size_t>(std::countr_one(slab.taken));
    const StackMemory stack{slab.start + index * slab.stride() + guard_size, size, &slab};
    slab.taken |= slab.bit_of(stack);
    if (slab.is_full()) shelf.full.push_back(*shelf.with_room.pop_front());
    guard.unlock();

    if (guard_below(stack.bottom)) return stack;
    const int error = errno;
    return_to_slab(stack);
    throw std::system_error(error, std::system_category(),
                            "a fiber's stack cannot be guarded: raise vm.max_map_count, or use Linux 6.13 or later");
  }

  void give_back(StackMemory stack) noexcept {
    Shelf& shelf = shelves_[stack_class_of(stack.size)];
    {
      const std::lock_guard guard(lock);
      if (shelf.warm_count < most_warm_stacks && (shelf.warm_count + 1) * stack.size <= bytes_in_a_batch) {
        shelf.warm = ::new (stack.top() - sizeof(WarmStack)) WarmStack{stack, shelf.warm};
        ++shelf.warm_count;
        return;
      }
    }
    madvise(stack.bottom, stack.size, MADV_DONTNEED);
    return_to_slab(stack);
  }

  SpinLock lock;
  std::size_t mapped = 0;

 private:
  struct WarmStack {
    StackMemory memory;
    const WarmStack* next;
  };

  struct Shelf {
    const WarmStack* warm = nullptr;
    std::size_t warm_count = 0;
    List<StackSlab> with_room;
    List<StackSlab> full;  ///< Keeps them reachable, for leak checkers.
  };

  void return_to_slab(StackMemory stack) noexcept {
    StackSlab& slab = *stack.slab;
    Shelf& shelf = shelves_[stack_class_of(stack.size)];
    std::unique_ptr<StackSlab> unused;
    const std::lock_guard guard(lock);
    if (slab.is_full()) {
      shelf.full.remove(slab);
      shelf.with_room.push_back(slab);
    }
    slab.taken &= ~slab.bit_of(stack);
    if (slab.taken != 0) return;
    shelf.with_room.remove(slab);
    mapped -= slab.count;
    unused.reset(&slab);
  }

  std::array<Shelf, stack_class_of(FiberOptions::most_stack_size) + 1> shelves_;
};

namespace {

constinit std::array<StackDepot, depot_count> depots;

}  // namespace

StackMemory take_stack(std::size_t size) { return own_shard<depots>().take(size); }

void return_stack(StackMemory stack) noexcept { stack.slab->depot.give_back(stack); }

std::size_t stacks_mapped() noexcept { return sum_over_shards(depots, &StackDepot::mapped); }

}  // namespace rouse::detail
