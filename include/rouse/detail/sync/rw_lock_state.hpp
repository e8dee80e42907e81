// The permits of an `RwLock`. A reader takes one, and a writer takes all of them.
//
// Readers on several CPUs would fight over the spin lock of the permits. Once they have, and while writes are rare,
// they count themselves in shards instead, one for each CPU, and write no shared cache line. A guard may move between
// CPUs, so only the sum of the shards and the taken permits means anything. A writer closes the shards, and moves their
// sum to the permits. From then on everybody uses the permits and their fair queue, until the shards open again.
//
// Any thread may use the lock. The pool's spin lock guards the permits, and the opening and closing of the shards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <rouse/detail/sync/permit_pool.hpp>

namespace rouse::detail {

/// It has the functions of a `PermitPool`, and `count` is 1 or `most_readers`. A writer that downgrades gives back all
/// its permits but one. The shards are closed then, so it becomes a reader like any other.
class RwLockState {
 public:
  /// The number is low enough that the sum of what the waiters want cannot overflow.
  static constexpr std::size_t most_readers = std::size_t{1} << (std::numeric_limits<std::size_t>::digits / 2);

  RwLockState() noexcept = default;
  ~RwLockState();

  bool try_take(std::size_t count) noexcept {
    return count == 1 ? take_as_new_reader(nullptr, Waker()) : take_slowly(count, nullptr, Waker());
  }
  bool take_or_wait(std::size_t count, WeightedWaiter& waiter, const Waker& waker) noexcept {
    return count == 1 && !waiter.is_waiting ? take_as_new_reader(&waiter, waker) : take_slowly(count, &waiter, waker);
  }
  void give(std::size_t count) noexcept { count == 1 ? give_as_reader() : pool_.give(count); }
  void withdraw(Waiter& waiter) noexcept { pool_.withdraw(waiter); }
  /// Means something only while a future waits, since the shards are closed then.
  std::size_t available() const noexcept { return pool_.available(); }
  /// The load is relaxed, because the answer is only a hint.
  bool has_open_shards() const noexcept { return open_shards_.load(std::memory_order_relaxed) != nullptr; }

 private:
  struct Shard;

  bool take_as_new_reader(Waiter* waiter, const Waker& waker) noexcept;
  bool take_slowly(std::size_t count, Waiter* waiter, const Waker& waker) noexcept;
  bool take_and_unlock(std::size_t count, Waiter* waiter, const Waker& waker) noexcept;
  void give_as_reader() noexcept;
  /// Takes the spin lock.
  void lock_noting_contention() noexcept;

  /// Returns false, and has no effect, unless the shards are open.
  bool count_in_shard(std::int64_t readers) noexcept;
  // These are called with the spin lock held.
  void open_shards() noexcept;
  void close_shards() noexcept;

  bool has_had_contention_ = false;
  std::uint16_t shard_mask_ = 0;         ///< It is written once, before the shards first open.
  std::uint32_t reads_since_write_ = 0;  ///< Only the reads that have taken a permit count.
  Atomic<Shard*> open_shards_{nullptr};  ///< Equal to `shards_` while they are open, and null otherwise.
  Shard* shards_ = nullptr;
  PermitPool pool_{most_readers};
};

}  // namespace rouse::detail
