// The permits of a `Mutex`, a `Semaphore` or an `RwLock`, whose lock guards nothing else.
#pragma once

#include <cstddef>

#include <rouse/detail/sync/permits.hpp>

namespace rouse::detail {

/// `Permits` with a lock of their own, for any thread. The fast paths wake no waiter, so they save the cost of a
/// `Locked`. The functions named `..._and_unlock` are the slow paths, and are entered with the lock held.
class PermitPool {
 public:
  explicit PermitPool(std::size_t count) noexcept : permits_(lock_, count) {}

  bool try_take(std::size_t count) noexcept {
    Locked locked(lock_);
    return permits_.try_take(count, locked);
  }

  bool take_or_wait(std::size_t count, WeightedWaiter& waiter, const Waker& waker) noexcept {
    lock_.lock();
    if (waiter.is_waiting || !permits_.take_fast(count)) return take_or_wait_and_unlock(count, waiter, waker);
    lock_.unlock();
    return true;
  }

  void give(std::size_t count) noexcept {
    lock_.lock();
    if (permits_.may_wake(count)) return give_and_unlock(count);
    permits_.give_fast(count);
    lock_.unlock();
  }

  void withdraw(Waiter& waiter) noexcept;
  std::size_t available() const noexcept;

 private:
  friend class RwLockState;  // It moves its shards' readers to the permits, under the same lock.
  friend class ClosablePool;

  bool take_or_wait_and_unlock(std::size_t count, Waiter& waiter, const Waker& waker) noexcept;
  void give_and_unlock(std::size_t count) noexcept;

  mutable SpinLock lock_;
  Permits permits_;
};

/// A `PermitPool` that can be closed. From then on, taking permits throws a `std::system_error` of `Errc::closed`.
class ClosablePool {
 public:
  explicit ClosablePool(std::size_t count) noexcept : pool_(count) {}

  bool try_take(std::size_t count) {
    {
      Locked locked(pool_.lock_);
      if (pool_.permits_.take_fast(count)) return true;
      if (!pool_.permits_.is_closed()) return pool_.permits_.try_take(count, locked);
    }
    throw_closed();
  }

  bool take_or_wait(std::size_t count, WeightedWaiter& waiter, const Waker& waker) {
    pool_.lock_.lock();
    if (waiter.is_waiting || !pool_.permits_.take_fast(count)) return take_or_wait_and_unlock(count, waiter, waker);
    pool_.lock_.unlock();
    return true;
  }

  void give(std::size_t count) noexcept { pool_.give(count); }
  void withdraw(Waiter& waiter) noexcept;
  std::size_t available() const noexcept { return pool_.available(); }

  void close() noexcept;
  bool is_closed() const noexcept;

 private:
  bool take_or_wait_and_unlock(std::size_t count, Waiter& waiter, const Waker& waker);
  [[noreturn]] static void throw_closed();

  PermitPool pool_;
};

}  // namespace rouse::detail
