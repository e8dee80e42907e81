// Stacks are cut from slabs, so that freeing stacks in any order cannot split the address space into more mappings than
// the kernel allows. Slabs belong to depots. A depot keeps a few free stacks warm, which means with their pages, as
// long as a thread that uses the depot lives. Other free stacks give their pages back, and a slab with no stack in use
// is unmapped.
//
// Each thread takes stacks from one depot, which several threads may share, and any thread may return a stack to the
// depot that it came from. A depot's lock guards the depot, and the links and the `taken` bits of its slabs.
#include "fiber/stack_pool.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <mutex>
#include <system_error>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/fiber/fiber.hpp>

#include "thread/shards.hpp"

namespace rouse::detail {
namespace {

/// The guard is wide enough that a frame with a large buffer does not step over it, and is a whole number of pages
/// wherever Linux runs.
constexpr std::size_t guard_size = std::size_t{64} << 10;
/// `MADV_GUARD_INSTALL`, from Linux 6.13, which older headers lack.
constexpr int install_guard = 102;
/// `MADV_POPULATE_READ`, from Linux 5.14.
constexpr int populate_for_reading = 22;

/// For each size class, a depot keeps at most this many bytes of stack warm. A slab holds at most this many bytes too,
/// unless a single stack is larger.
constexpr std::size_t bytes_in_a_batch = std::size_t{32} << 20;
constexpr std::size_t most_warm_stacks = 128;
/// Warm stacks that this many fibers in a row have not needed are given back, so that a light load does not keep the
/// stacks of an earlier burst.
constexpr std::size_t takes_between_trims = 256;
constexpr std::size_t most_stacks_in_a_slab = 64;
constexpr std::size_t depot_count = 64;

constexpr std::size_t stack_class_of(std::size_t size) noexcept {
  return static_cast<std::size_t>(std::countr_zero(size / FiberOptions::least_stack_size));
}

/// A `throw` allocates before it evaluates its operand, and the allocation may change `errno`. Passing `errno` as an
/// argument reads it before that allocation.
[[noreturn]] void throw_stack_error(int error, const char* advice) {
  throw std::system_error(error, std::system_category(), advice);
}

/// Returns the space for a stack and its guard. The space is an odd number of pages, because the tops of the stacks
/// would otherwise compete for a few sets of the TLB.
std::size_t stride_for(std::size_t stack_size) noexcept {
  const auto page_size = static_cast<std::size_t>(getpagesize());
  return ((guard_size + stack_size) / page_size | 1) * page_size;
}

}  // namespace

class StackDepot;

struct StackSlab : ListLinks<StackSlab> {
  StackSlab(StackDepot& owner, std::size_t size)
      : depot(owner),
        stride(stride_for(size)),
        count(std::clamp<std::size_t>(bytes_in_a_batch / size, 1, most_stacks_in_a_slab)) {
    void* mapped = mmap(nullptr, count * stride, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED) {
      throw_stack_error(errno, "no address space is left for a fiber's stack: see ulimit -v and vm.max_map_count");
    }
    start = static_cast<char*>(mapped);
    // MAP_STACK implies this advice only from Linux 6.7 on.
    madvise(start, count * stride, MADV_NOHUGEPAGE);
  }
  StackSlab(const StackSlab&) = delete;
  StackSlab& operator=(const StackSlab&) = delete;
  ~StackSlab() { munmap(start, count * stride); }

  bool is_full() const noexcept { return std::cmp_equal(std::popcount(taken), count); }
  std::uint64_t bit_of(const StackMemory& stack) const noexcept {
    return std::uint64_t{1} << static_cast<std::size_t>(stack.bottom - start) / stride;
  }

  StackDepot& depot;
  const std::size_t stride;
  const std::size_t count;
  char* start = nullptr;
  std::uint64_t taken = 0;  ///< A bit for each stack that is in use or warm.
};

namespace {

enum class GuardRegions : unsigned char { untried, work, have_no_effect };
constinit std::atomic<GuardRegions> guard_regions = GuardRegions::untried;

/// An emulator may answer 0 to advice that it does not know, as qemu-user 7.2 does. So the first guard region is
/// tested, by asking the kernel to read it. The kernel's read fails with an error where a read by the program would
/// raise `SIGSEGV`.
bool install_guard_region(char* start) noexcept {
  const GuardRegions known = guard_regions;
  if (known == GuardRegions::have_no_effect || madvise(start, guard_size, install_guard) != 0) return false;
  if (known == GuardRegions::work) return true;
  const bool faults = madvise(start, guard_size, populate_for_reading) != 0 && errno == EFAULT;
  guard_regions = faults ? GuardRegions::work : GuardRegions::have_no_effect;
  return faults;
}

// Guarding a stack a second time does no harm. A guard region is tried first because it adds no mapping, whereas
// mprotect() adds two.
bool guard_below(char* bottom) noexcept {
  return install_guard_region(bottom - guard_size) || mprotect(bottom - guard_size, guard_size, PROT_NONE) == 0;
}

}  // namespace

class alignas(cache_line) StackDepot {
 public:
  StackMemory take(std::size_t size) {
    SizeClass& size_class = size_classes_[stack_class_of(size)];
    std::unique_lock guard(lock);
    if (size_class.warm != nullptr) return size_class.take_warm();
    if (size_class.with_room.is_empty()) {
      guard.unlock();
      auto* added = new StackSlab(*this, size);
      guard.lock();
      // Another thread may have added a slab meanwhile. The new slab goes in front so that it is used, because only the
      // return of a stack unmaps a slab.
      size_class.with_room.push_front(*added);
      mapped += added->count;
    }

    StackSlab& slab = *size_class.with_room.front();
    const auto index = static_cast<std::size_t>(std::countr_one(slab.taken));
    const StackMemory stack{slab.start + index * slab.stride + guard_size, size, &slab};
    slab.taken |= slab.bit_of(stack);
    if (slab.is_full()) size_class.full.push_back(*size_class.with_room.pop_front());
    guard.unlock();

    if (guard_below(stack.bottom)) return stack;
    const int error = errno;
    return_to_slab(stack);
    throw_stack_error(error, "a fiber's stack cannot be guarded: raise vm.max_map_count, or use Linux 6.13 or later");
  }

  void give_back(StackMemory stack) noexcept {
    SizeClass& size_class = size_classes_[stack_class_of(stack.size)];
    {
      const std::lock_guard guard(lock);
      if (size_class.surplus > 0) {
        --size_class.surplus;
      } else if (threads_ > 0 && size_class.warm_count < most_warm_stacks &&
                 (size_class.warm_count + 1) * stack.size <= bytes_in_a_batch) {
        size_class.warm = ::new (stack.top() - sizeof(WarmStack)) WarmStack{stack, size_class.warm};
        ++size_class.warm_count;
        return;
      }
    }
    discard(stack);
  }

  void add_thread() noexcept {
    const std::lock_guard guard(lock);
    ++threads_;
  }

  /// The last thread to leave the depot gives up the warm stacks, which no thread would take.
  void remove_thread() noexcept {
    std::unique_lock guard(lock);
    ROUSE_ASSERT(threads_ > 0, "a thread leaves only a depot that has counted it");
    --threads_;
    for (SizeClass& size_class : size_classes_) {
      while (threads_ == 0 && size_class.warm != nullptr) {
        const StackMemory stack = size_class.take_warm();
        guard.unlock();
        discard(stack);
        guard.lock();
      }
    }
  }

  SpinLock lock;
  std::size_t mapped = 0;

 private:
  struct WarmStack {
    StackMemory memory;
    const WarmStack* next;
  };

  struct SizeClass {
    StackMemory take_warm() noexcept {
      least_warm = std::min(least_warm, --warm_count);
      if (++takes % takes_between_trims == 0) surplus = std::exchange(least_warm, warm_count);
      return std::exchange(warm, warm->next)->memory;
    }

    const WarmStack* warm = nullptr;
    std::size_t warm_count = 0;
    std::size_t takes = 0;
    std::size_t least_warm = 0;  ///< The lowest `warm_count` since the last trim.
    std::size_t surplus = 0;     ///< This many of the next stacks to come back are not kept.
    List<StackSlab> with_room;
    List<StackSlab> full;  ///< Keeps the full slabs reachable, for leak checkers.
  };

  void discard(StackMemory stack) noexcept {
    madvise(stack.bottom, stack.size, MADV_DONTNEED);
    return_to_slab(stack);
  }

  void return_to_slab(StackMemory stack) noexcept {
    ROUSE_ASSERT(&stack.slab->depot == this, "a stack goes back to the depot that it came from");
    StackSlab& slab = *stack.slab;
    SizeClass& size_class = size_classes_[stack_class_of(stack.size)];
    std::unique_ptr<StackSlab> unused;
    const std::lock_guard guard(lock);
    if (slab.is_full()) {
      size_class.full.remove(slab);
      size_class.with_room.push_back(slab);
    }
    ROUSE_ASSERT((slab.taken & slab.bit_of(stack)) != 0, "a stack goes back to its slab only once");
    slab.taken &= ~slab.bit_of(stack);
    if (slab.taken != 0) return;
    size_class.with_room.remove(slab);
    mapped -= slab.count;
    unused.reset(&slab);
  }

  std::size_t threads_ = 0;  ///< The number of living threads that take their stacks from this depot.
  std::array<SizeClass, stack_class_of(FiberOptions::most_stack_size) + 1> size_classes_;
};

namespace {

constinit std::array<StackDepot, depot_count> depots;
[[gnu::tls_model("initial-exec")]] constinit thread_local StackDepot* own_depot = nullptr;

void leave_depot() noexcept { std::exchange(own_depot, nullptr)->remove_thread(); }

/// A thread whose end cannot be noticed is not counted in its depot, so no stack is kept warm for that thread.
[[gnu::noinline]] StackDepot& join_depot() noexcept {
  StackDepot& depot = own_shard<depots>();
  if (call_at_thread_end<leave_depot>()) {
    depot.add_thread();
    own_depot = &depot;
  }
  return depot;
}

}  // namespace

StackMemory take_stack(std::size_t size) {
  // No page is larger than the guard, so a larger stack need not ask for the size of a page.
  if (size < guard_size) size = std::max(size, static_cast<std::size_t>(getpagesize()));
  return (own_depot != nullptr ? *own_depot : join_depot()).take(size);
}

void return_stack(StackMemory stack) noexcept { stack.slab->depot.give_back(stack); }

std::size_t stacks_mapped() noexcept { return sum_over_shards(depots, &StackDepot::mapped); }

}  // namespace rouse::detail
