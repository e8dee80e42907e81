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
    if (to_drop_ != nullptr || has_more_to_wake_) [[unlikely]] {
      run_deferred();
    } else {
      Waker(to_wake_).wake();
    }
  }

  /// Wakers are woken in the order of these calls, unless memory runs out. The first one needs no allocation.
  void wake_later(Waker&& waker) noexcept {
    if (to_wake_) [[unlikely]]
      return wake_another_later(std::move(waker));
    to_wake_ = WakerAccess::detach(std::move(waker));
  }

  void drop_later(Waker&& waker) noexcept {
    ROUSE_ASSERT(to_drop_ == nullptr, "a critical section drops at most one waker");
    to_drop_ = WakerAccess::detach(std::move(waker));
  }

 private:
  struct Overflow;

  void wake_another_later(Waker waker) noexcept;
  void run_deferred() noexcept;

  SpinLock& lock_;
  Wakeable* to_wake_ = nullptr;
  Wakeable* to_drop_ = nullptr;
  bool has_more_to_wake_ = false;
  // These two are uninitialised until `has_more_to_wake_` is set, which saves most critical sections two stores.
  Overflow* more_to_wake_;
  CountedWakeable* postponed_;  ///< The wakers for which `more_to_wake_` had no memory.
};

}  // namespace rouse::detail
