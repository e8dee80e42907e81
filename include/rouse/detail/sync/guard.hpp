// What the semaphore and the locks share: a future that takes permits, and a guard that gives them back.
#pragma once

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/core/waker_access.hpp>
#include <rouse/detail/coro/guard_recipient.hpp>
#include <rouse/detail/sync/made_at.hpp>
#include <rouse/detail/sync/permit_pool.hpp>

namespace rouse::detail {

/// A lock's note of who holds it, for dumps. Only a holder writes it, and any thread reads it. The accesses are
/// relaxed: the lock orders those of its holders, and a dump trusts the note only while it keeps that holder from
/// running.
class HolderRecord {
 public:
  LockHolder get() const noexcept { return {frame(), task_.load(std::memory_order_relaxed)}; }
  const void* frame() const noexcept { return frame_.load(std::memory_order_relaxed); }
  void set(LockHolder holder) noexcept {
    frame_.store(holder.frame, std::memory_order_relaxed);
    task_.store(holder.task, std::memory_order_relaxed);
  }
  void clear() noexcept { frame_.store(nullptr, std::memory_order_relaxed); }

 private:
  std::atomic<const void*> frame_ = nullptr;
  std::atomic<const Wakeable*> task_ = nullptr;
};

template <class F, class Output>
class LockAwaiter;

/// Takes `count` permits from `owner.pool_`, which is a `Pool`. Its result is `Output(owner, count)`: a guard or
/// a semaphore's `Permit`.
template <class Owner, class Output, class Pool = PermitPool>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Acquire {
  static constexpr bool never_throws = noexcept(std::declval<Pool&>().try_take(1));
  static constexpr bool is_lock = HasGuard<Output>;

 public:
  Acquire(Owner& owner, std::size_t count) noexcept : waiting_(owner.pool_), owner_(&owner), count_(count) {}

  Poll<Output> poll(Context& cx) noexcept(never_throws) {
    if (!take(cx)) return pending;
    return Output(*owner_, count_);
  }

  std::optional<Output> try_now() noexcept(never_throws) {
    if (!waiting_.primitive->try_take(count_)) return std::nullopt;
    return Output(*owner_, count_);
  }

  void describe(Inspector& inspector) const {
    if (!waiting_.can_describe_primitive(inspector)) return inspector.waits_for(Owner::description);
    Awaited awaited = owner_->as_awaited();
    if constexpr (is_lock) {
      awaited.is_held = waiting_.primitive->available() < count_;
      if (awaited.is_held) awaited.holder = owner_->holder_.get();
    }
    inspector.waits_on(Owner::description, awaited);
  }

 private:
  friend LockAwaiter<Acquire, Output>;

  [[gnu::always_inline]] bool take(Context& cx) noexcept(never_throws) {
    if (!cx.spend_budget()) return false;
    if (waiting_.primitive->take_or_wait(count_, waiting_.waiter, cx.waker())) return true;
    if (is_lock && cx.poll_state() != nullptr) cx.poll_state()->waits_for_lock = true;
    return false;
  }

  Waiting<Pool, &Pool::withdraw, WeightedWaiter> waiting_;
  Owner* owner_;
  std::size_t count_;
};

/// Awaits a lock's own future. A `LeafAwaiter` would move the guard three times, and each move writes to the lock. This
/// awaiter makes the guard in its final place instead. No lock is lost, since a coroutine always resumes once its leaf
/// is ready.
template <class F, class Output>
class LockAwaiter final : public ErasedFuture {
 public:
  explicit LockAwaiter(F& future) noexcept : future_(future) {}

  bool await_ready() noexcept { return false; }
  template <class Promise>
  [[gnu::always_inline]] bool await_suspend(std::coroutine_handle<Promise> handle) noexcept {
    Frame& frame = handle.promise();
    if constexpr (Output::is_for_reader) frame_ = &frame;
    if (frame.context() != nullptr && take(*frame.context(), frame)) return false;
    frame_ = &frame;
    is_ready_ = false;
    frame.stop_at(*this);
    return true;
  }
  Output await_resume() noexcept {
    if constexpr (Output::is_for_reader) {
      return Output(*future_.owner_, frame_);
    } else {
      return Output(*future_.owner_, future_.count_);
    }
  }

  bool poll(Context& cx) noexcept override { return is_ready_ = take(cx, *frame_); }
  bool drain(Context&) noexcept override { return true; }
  bool needs_drain() const noexcept override { return false; }
  OutcomeKind outcome_kind() const noexcept override { return is_ready_ ? OutcomeKind::value : OutcomeKind::nothing; }
  std::exception_ptr discard_outcome() noexcept override { return nullptr; }
  void describe(Inspector& inspector) const override { future_.describe(inspector); }

 private:
  [[gnu::always_inline]] bool take(Context& cx, const Frame& frame) noexcept {
    auto& lock = *future_.owner_;
    // The waker is the task, except under a combinator such as `join_all`, and it is loaded anyway.
    const Wakeable* task = WakerAccess::target(cx.waker());
    if (!future_.take(cx)) return false;
    Output::record_in(lock, {.frame = &frame, .task = task});
    return true;
  }

  F& future_;
  // Most calls never wait, so these two are uninitialised until they are needed.
  const Frame* frame_;
  bool is_ready_;
};

template <class Owner, HasGuard Output, class Pool>
struct OwnAwaiter<Acquire<Owner, Output, Pool>> {
  using Type = LockAwaiter<Acquire<Owner, Output, Pool>, Output>;
};

/// Holds a lock, and gives access to the lock's value as a `T`. A guard can be moved to another task or thread.
template <class Lock, class T, std::size_t permits, bool is_shared = false>
class [[nodiscard("the lock is released when its guard is destroyed")]] Guard {
 public:
  Guard(Guard&& other) noexcept : lock_(other.lock_) {
    if (lock_) other.let_go();
  }
  Guard& operator=(Guard&& other) noexcept {
    Guard moved(std::move(other));
    unlock();
    lock_ = std::exchange(moved.lock_, nullptr);
    frame_ = moved.frame_;
    return *this;
  }
  [[gnu::always_inline]] ~Guard() { unlock(); }

  /// Returns the value, as `->` does.
  ///
  /// Errors: throws `UsageError` once the guard has been unlocked or moved from.
  T& operator*() const { return held().value_; }
  T* operator->() const { return std::addressof(**this); }

  /// Releases the lock now. A second call does nothing.
  [[gnu::always_inline]] void unlock() noexcept {
    if (lock_) let_go().pool_.give(permits);
  }

  /// Only a `WriteGuard` has this. Turns a write guard into a read guard, and leaves this guard empty. No writer gets
  /// in between, and waiting readers go on unless a waiting writer has a reservation.
  ///
  /// Errors: throws as `*` does.
  Guard<Lock, const T, 1, true> downgrade()
    requires(permits > 1)
  {
    Lock& lock = held();
    let_go();
    lock.pool_.give(permits - 1);
    return {lock, 1};
  }

 private:
  template <class, class, class>
  friend class Acquire;
  template <class, class>
  friend class LockAwaiter;
  template <class, class, std::size_t, bool>
  friend class Guard;
  friend GuardIn<Guard>;
  static constexpr bool is_for_reader = is_shared;

  Guard(Lock& lock, std::size_t) noexcept : lock_(&lock) {}
  Guard(Lock& lock, const Frame* reader) noexcept : lock_(&lock), frame_(reader) {}

  Lock& held() const {
    if (!lock_) throw_usage_error("this guard no longer holds its lock: it was unlocked or moved from");
    return *lock_;
  }

  // The lock's record names only one of its readers, the first. Readers that count themselves in shards must write no
  // shared memory.
  [[gnu::always_inline]] static void record_in(Lock& lock, LockHolder holder) noexcept {
    if constexpr (is_shared) {
      if (lock.pool_.has_open_shards() || lock.holder_.frame() != nullptr) return;
    }
    lock.holder_.set(holder);
  }

  void record(LockHolder holder) noexcept {
    if (!lock_) return;
    if constexpr (is_shared) frame_ = holder.frame;
    record_in(*lock_, holder);
  }

  /// Empties the guard and erases its record, but leaves the lock locked.
  [[gnu::always_inline]] Lock& let_go() noexcept {
    Lock& lock = *std::exchange(lock_, nullptr);
    if constexpr (is_shared) {
      if (lock.holder_.frame() != frame_) return lock;
    }
    lock.holder_.clear();
    return lock;
  }

  using ReadersFrame = std::conditional_t<is_shared, const void*, std::monostate>;

  /// An address that the record never has, not even while it is empty.
  static ReadersFrame no_frame(const Lock* lock) noexcept {
    if constexpr (is_shared) return lock;
    return {};
  }

  Lock* lock_;
  /// A reader erases the record only if that names the reader's own frame.
  [[no_unique_address]] ReadersFrame frame_ = no_frame(lock_);
};

template <class Lock, class T, std::size_t permits, bool is_shared>
struct GuardIn<Guard<Lock, T, permits, is_shared>> {
  static void record(Guard<Lock, T, permits, is_shared>& guard, LockHolder holder) noexcept { guard.record(holder); }
};

/// This is the result of a `timeout` around a lock's future.
template <HasGuard T>
struct GuardIn<Result<T>> {
  static void record(Result<T>& result, LockHolder holder) noexcept {
    if (result) GuardIn<T>::record(*result, holder);
  }
};

}  // namespace rouse::detail
