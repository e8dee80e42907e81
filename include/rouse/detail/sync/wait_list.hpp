// The list under every lock and channel. Each of those has one spin lock, which guards its lists and their waiters.
//
// Waking or dropping a waker runs foreign code, which may come back to the primitive or destroy it. So both are put off
// until the lock is released, and nothing touches the primitive after that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/core/waker_access.hpp>

namespace rouse::detail {

/// Holds a primitive's lock, and afterwards calls the wakers that were collected under it.
class Locked {
 public:
  explicit Locked(SpinLock& lock) noexcept : lock_(lock) { lock.lock(); }
  struct AlreadyHeld {};
  Locked(SpinLock& lock, AlreadyHeld) noexcept : lock_(lock) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  [[gnu::always_inline]] ~Locked() {
    lock_.unlock();
    if (to_drop_ != nullptr || has_more_to_wake_) [[unlikely]] {
      do_chores();
    } else {
      Waker(to_wake_).wake();
    }
  }

  void wake_later(Waker&& waker) noexcept {
    if (to_wake_) [[unlikely]]
      return wake_another_later(std::move(waker));
    to_wake_ = WakerAccess::detach(std::move(waker));
  }
  /// At most one for each time the lock is held.
  void drop_later(Waker&& waker) noexcept { to_drop_ = WakerAccess::detach(std::move(waker)); }

 private:
  struct Overflow;

  void wake_another_later(Waker waker) noexcept;
  void do_chores() noexcept;

  SpinLock& lock_;
  Wakeable* to_wake_ = nullptr;
  Wakeable* to_drop_ = nullptr;
  bool has_more_to_wake_ = false;
  // These two are set along with that flag.
  Overflow* more_to_wake_;
  CountedWakeable* postponed_;
};

/// A future's place in a list. It lives inside that future, so waiting allocates nothing.
struct Waiter : ListLinks<Waiter> {
  Waiter() noexcept = default;
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;

  void set_waker(const Waker& latest, Locked& locked) noexcept {
    if (waker.will_wake(latest)) return;
    if (waker) [[unlikely]]
      locked.drop_later(std::move(waker));
    waker = latest;
  }

  Waker waker;
  /// It has waited and not left yet, so it may be in a list. Only its future writes this, and so reads it unlocked.
  bool enrolled = false;

  // For `Permits`.
  bool woken = false;
  std::uint16_t lapses = 0;
  // Set when it first waits, which most never do.
  std::size_t wants;
  std::uint64_t ticket;
};

class WaitList : public List<Waiter> {
 public:
  WaitList() noexcept = default;
  WaitList(const WaitList&) = delete;
  WaitList& operator=(const WaitList&) = delete;
  ~WaitList();

  /// Puts the waiter at the back, unless it is in the list already.
  void wait(Waiter& waiter, const Waker& waker, Locked& locked) noexcept;
  void leave(Waiter& waiter) noexcept;
  /// Empties the list.
  void wake_all(Locked& locked) noexcept;
};

/// What a waiting future holds: the primitive and its place there. `Core::withdraw(Waiter&)` takes it out again.
template <class Core, void (Core::*withdraw)(Waiter&) noexcept = &Core::withdraw, class Node = Waiter>
class Waiting {
 public:
  explicit Waiting(Core& primitive) noexcept : core(&primitive) {}
  /// The new one is not waiting until it is polled.
  Waiting(Waiting&& other) noexcept : core(other.core) { other.stop(); }
  ~Waiting() { stop(); }

  void stop() noexcept {
    if (waiter.enrolled) (core->*withdraw)(waiter);
  }

  Core* core;
  Node waiter;
};

}  // namespace rouse::detail
