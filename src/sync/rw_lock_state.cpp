#include <rouse/detail/sync/rw_lock_state.hpp>

#include <algorithm>
#include <bit>
#include <memory>
#include <new>
#include <span>

#include <rouse/detail/coro/make_pooled.hpp>

namespace rouse::detail {
namespace {

/// The shards take 2 KiB at most. On a machine with more CPUs than this, a few CPUs share each shard.
constexpr unsigned most_reader_shards = 32;
/// Opening and closing a shard costs about as much as a few reads, so the shards open only after this many reads in a
/// row for each of them.
constexpr unsigned reads_for_each_shard = 8;

// A shard's word is twice its count of readers, plus one while it is closed. A closed shard's count means nothing.
constexpr std::int64_t shard_is_closed = 1;
constexpr std::int64_t one_reader = 2;

}  // namespace

/// A reader's addition acquires from the store that opened the shard, which came after the last write. Its subtraction
/// releases to the exchange that closes the shard, which comes before the next write.
struct alignas(cache_line) RwLockState::Shard {
  Atomic<std::int64_t> word{shard_is_closed};
};

RwLockState::~RwLockState() {
  if (!shards_) return;
  std::destroy_n(shards_, shard_mask_ + 1);
  PoolAllocator<Shard>().deallocate(shards_, shard_mask_ + 1U);
}

[[gnu::always_inline]] inline bool RwLockState::count_in_shard(std::int64_t readers) noexcept {
  Shard* shards = open_shards_.load(std::memory_order_acquire);  // pairs with the release in open_shards()
  if (!shards) return false;
  const std::int64_t before =
      shards[current_cpu() & shard_mask_].word.fetch_add(readers * one_reader, std::memory_order_acq_rel);
  return (before & shard_is_closed) == 0;
}

[[gnu::always_inline]] inline void RwLockState::lock_noting_contention() noexcept {
  if (!pool_.lock_.try_lock()) [[unlikely]] {
    pool_.lock_.lock();
    has_had_contention_ = true;
  }
}

bool RwLockState::take_slowly(std::size_t count, Waiter* waiter, const Waker& waker) noexcept {
  lock_noting_contention();
  return take_and_unlock(count, waiter, waker);
}

bool RwLockState::take_as_new_reader(Waiter* waiter, const Waker& waker) noexcept {
  if (count_in_shard(1)) return true;
  lock_noting_contention();
  if (!pool_.permits_.take_fast(1)) return take_and_unlock(1, waiter, waker);
  if (has_had_contention_ && ++reads_since_write_ >= reads_for_each_shard * (shard_mask_ + 1U)) [[unlikely]]
    open_shards();
  pool_.lock_.unlock();
  return true;
}

[[gnu::noinline]] bool RwLockState::take_and_unlock(std::size_t count, Waiter* waiter, const Waker& waker) noexcept {
  Locked locked(pool_.lock_, Locked::AlreadyHeld());
  if (count == most_readers) close_shards();
  return waiter ? pool_.permits_.take_or_wait(count, *waiter, waker, locked) : pool_.permits_.try_take(count, locked);
}

void RwLockState::give_as_reader() noexcept {
  if (!count_in_shard(-1)) pool_.give(1);
}

// The caller has taken a reader's permit, so no writer has the lock. The relaxed load is ordered by the spin lock.
[[gnu::noinline]] void RwLockState::open_shards() noexcept {
  reads_since_write_ = 0;
  if (pool_.permits_.has_waiters() || open_shards_.load(std::memory_order_relaxed)) return;
  if (!shards_) {
    const unsigned count = std::bit_ceil(std::min(possible_cpus(), most_reader_shards));
    try {
      shards_ = PoolAllocator<Shard>().allocate(count);
    } catch (const std::bad_alloc&) {
      return;  // The lock works without shards, only more slowly.
    }
    std::uninitialized_default_construct_n(shards_, count);
    shard_mask_ = static_cast<std::uint16_t>(count - 1);
  }
  for (Shard& shard : std::span(shards_, shard_mask_ + 1U)) shard.word.store(0, std::memory_order_release);
  open_shards_.store(shards_, std::memory_order_release);
}

// A reader that finds its shard closed goes to the spin lock, and so waits for the sum. The pointer's relaxed accesses
// are ordered by that lock, and a reader that misses the store finds its shard closed.
void RwLockState::close_shards() noexcept {
  reads_since_write_ = 0;
  if (!open_shards_.load(std::memory_order_relaxed)) return;
  open_shards_.store(nullptr, std::memory_order_relaxed);
  std::int64_t readers = 0;
  for (Shard& shard : std::span(shards_, shard_mask_ + 1U))
    readers += shard.word.exchange(shard_is_closed, std::memory_order_acquire) / one_reader;
  ROUSE_ASSERT(!pool_.permits_.has_waiters(), "nobody waits while the shards are open");
  if (readers < 0) return pool_.permits_.give_fast(static_cast<std::size_t>(-readers));
  [[maybe_unused]] const bool is_taken = pool_.permits_.take_fast(static_cast<std::size_t>(readers));
  ROUSE_ASSERT(is_taken, "there is a permit for each reader");
}

}  // namespace rouse::detail
