// Waking or dropping a waker can run a user's code, which may use the primitive again or destroy it. Both are therefore
// deferred until the primitive's lock is released, and nothing touches the primitive after that.
#pragma once

#include <utility>

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/core/waker_access.hpp>

namespace rouse::detail {

/// A lock guard that collects wakers, and wakes or drops them after it has released the lock.
class Locked {
 public:
  explicit Locked(SpinLock& lock) noexcept : lock_(lock) { lock.lock(); }
  struct AlreadyHeld {};
  /// Takes over a lock that the caller holds.
  Locked(SpinLock& lock, AlreadyHeld) noexcept : lock_(lock) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  [[gnu::always_inline]] ~Locked() {
    lock_.unlock();
    if (has_more_to_do_) [[unlikely]] {
      run_deferred();
    } else {
      Waker(to_wake_).wake();
    }
  }

  /// Wakers are woken in the order of these calls, unless memory runs out. The first one needs no allocation.
  void wake_later(Waker&& waker) noexcept {
    Wakeable* target = WakerAccess::detach(std::move(waker));
    if (to_wake_) [[unlikely]]
      return wake_another_later(target);
    to_wake_ = target;
  }

  void drop_later(Waker&& waker) noexcept {
    prepare_for_more();
    ROUSE_ASSERT(to_drop_ == nullptr, "a critical section drops at most one waker");
    to_drop_ = WakerAccess::detach(std::move(waker));
  }

 private:
  struct Overflow;

  void prepare_for_more() noexcept {
    if (std::exchange(has_more_to_do_, true)) return;
    to_drop_ = nullptr;
    more_to_wake_ = nullptr;
    postponed_ = nullptr;
  }

  void wake_another_later(Wakeable* waker) noexcept;
  void run_deferred() noexcept;

  SpinLock& lock_;
  Wakeable* to_wake_ = nullptr;
  bool has_more_to_do_ = false;
  // The rest is uninitialised until `has_more_to_do_` is set, which saves most critical sections three stores.
  Wakeable* to_drop_;
  Overflow* more_to_wake_;      ///< The newest block, or null.
  CountedWakeable* postponed_;  ///< The wakers for which `more_to_wake_` had no memory.
};

}  // namespace rouse::detail
