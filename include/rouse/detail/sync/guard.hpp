// What the semaphore and the locks share: a future that takes permits, and a guard that gives them back.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/permits.hpp>

namespace rouse::detail {

/// Takes `count` permits from `owner.pool_`, which is a `Pool`. Its result is `Output(owner, count)`: a guard or
/// a semaphore's `Permit`.
template <class Owner, class Output, class Pool = PermitPool>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Acquire {
  static constexpr bool never_throws = noexcept(std::declval<Pool&>().try_take(1));

 public:
  Acquire(Owner& owner, std::size_t count) noexcept : waiting_(owner.pool_), owner_(&owner), count_(count) {}

  Poll<Output> poll(Context& cx) noexcept(never_throws) {
    if (!cx.spend_budget() || !waiting_.primitive->take_or_wait(count_, waiting_.waiter, cx.waker())) return pending;
    return Output(*owner_, count_);
  }

  std::optional<Output> try_now() noexcept(never_throws) {
    if (!waiting_.primitive->try_take(count_)) return std::nullopt;
    return Output(*owner_, count_);
  }

  void describe(Inspector& inspector) const { inspector.waits_for(Owner::description); }

 private:
  Waiting<Pool, &Pool::withdraw, WeightedWaiter> waiting_;
  Owner* owner_;
  std::size_t count_;
};

/// Holds a lock, and gives access to the lock's value as a `T`. A guard can be moved to another task or thread.
template <class Lock, class T, std::size_t permits>
class [[nodiscard("the lock is released when its guard is destroyed")]] Guard {
 public:
  Guard(Guard&& other) noexcept : lock_(std::exchange(other.lock_, nullptr)) {}
  Guard& operator=(Guard&& other) noexcept {
    Guard old(std::move(other));
    std::swap(lock_, old.lock_);
    return *this;
  }
  ~Guard() { unlock(); }

  /// `*` and `->` throw `UsageError` once the guard has been unlocked or moved from.
  T& operator*() const { return held().value_; }
  T* operator->() const { return std::addressof(**this); }

  void unlock() noexcept {
    if (lock_) std::exchange(lock_, nullptr)->pool_.give(permits);
  }

  /// Turns a write guard into a read guard, and leaves this guard empty. No writer gets in between, and waiting readers
  /// go on unless a waiting writer has a reservation. Throws as `*` does.
  Guard<Lock, const T, 1> downgrade()
    requires(permits > 1)
  {
    Lock& lock = held();
    lock_ = nullptr;
    lock.pool_.give(permits - 1);
    return {lock, 1};
  }

 private:
  template <class, class, class>
  friend class Acquire;
  template <class, class, std::size_t>
  friend class Guard;
  Guard(Lock& lock, std::size_t) noexcept : lock_(&lock) {}

  Lock& held() const {
    if (!lock_) throw_usage_error("this guard no longer holds its lock: it was unlocked or moved from");
    return *lock_;
  }

  Lock* lock_;
};

}  // namespace rouse::detail
