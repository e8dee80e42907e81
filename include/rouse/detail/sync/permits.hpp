// A count of something, and a fair line of those who wait for it: a semaphore's permits, a channel's room or messages.
//
// Giving wakes as many waiters as could be served, and hands them nothing, so a running task may barge in and nobody
// waits for a context switch. Two things keep that fair:
//   The oldest waiter, once it has been overtaken too often, gets a reservation: what it wants is kept from others.
//   Nothing waits for ever on a future that is no longer polled. A timer runs while a woken or reserving waiter holds
//   others up. When it fires, that waiter is out of the line until it is polled again, and then has its old place. Each
//   of a waiter's reservations lasts twice as long as the one before, so one of them is long enough.
#pragma once

#include <cstddef>
#include <cstdint>

#include <rouse/detail/sync/sleepers.hpp>
#include <rouse/detail/sync/wait_list.hpp>
#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

/// Every member is called with the lock held. Those that may wake a waiter take a `Locked`.
class Permits final : private Wakeable {
 public:
  Permits(SpinLock& lock, std::size_t count) noexcept : available_(count), lock_(lock) {}
  ~Permits();

  /// Takes them only if that changes nothing for any waiter. So it may fail where `try_take` would not.
  bool take_quietly(std::size_t count) noexcept {
    if (available_ < count) return false;
    if (contended_ && (reserver_ == nullptr || available_ - count < reserver_->wants)) return false;
    available_ -= count;
    return true;
  }

  bool has_sleeper() const noexcept { return contended_ && (loner_ ? !loner_->woken : !asleep_.is_empty()); }
  /// Only if it has no sleeper.
  void give_quietly(std::size_t count) noexcept { available_ += count; }

  bool try_take(std::size_t count, Locked& locked) noexcept {
    return contended_ ? take_contended(count, locked) : take_quietly(count);
  }

  /// If it fails, `waker` will be called when another try is worth making. A waiter for more than one must be a
  /// `WeightedWaiter`.
  [[gnu::always_inline]] bool take_or_wait(std::size_t count, Waiter& waiter, const Waker& waker,
                                           Locked& locked) noexcept {
    if (&waiter == loner_ && available_ >= count) {
      available_ -= count;
      loner_ = nullptr;
      contended_ = waiter.enrolled = waiter.woken = false;
      return true;
    }
    if (!waiter.enrolled && try_take(count, locked)) return true;
    if (contended_ || waiter.enrolled) return take_in_line(count, waiter, waker, locked);
    loner_ = &waiter;
    contended_ = waiter.enrolled = true;
    waiter.wants = count;
    waiter.set_waker(waker, locked);
    return false;
  }

  [[gnu::always_inline]] void give(std::size_t count, Locked& locked) noexcept {
    available_ += count;
    if (!has_sleeper()) return;
    if (!loner_) return dispatch(locked);
    if (loner_->wants > available_) return;
    loner_->woken = true;
    locked.wake_later(std::move(loner_->waker));
  }

  /// Passes on a wake that the waiter has not used.
  void leave(Waiter& waiter, Locked& locked) noexcept;
  /// Also ends any reservation.
  void wake_all(Locked& locked) noexcept;

  std::size_t available() const noexcept { return available_; }

 private:
  bool take_contended(std::size_t count, Locked& locked) noexcept;
  bool take_in_line(std::size_t count, Waiter& waiter, const Waker& waker, Locked& locked) noexcept;
  bool may_take(std::size_t count, const Waiter* taker) const noexcept;
  void note_overtaking() noexcept;
  Waiter* oldest() const noexcept;

  void line_up_loner() noexcept;
  void step_out(Waiter& waiter) noexcept;
  void wake(Waiter& waiter, Locked& locked) noexcept;
  void dispatch(Locked& locked) noexcept;
  void wake_those_who_fit(Locked& locked) noexcept;

  /// False if the timer thread cannot be started.
  bool start_timer() noexcept;
  void stop_timer() noexcept;
  // The timer's waker. It counts no reference: the destructor waits for a call that is under way.
  void retain() noexcept override {}
  void release() noexcept override {}
  void wake_by_ref() noexcept override {}
  void wake_and_release() noexcept override;

  std::size_t available_;
  /// The only waiter, for as long as nobody else waits or overtakes it. It is in neither list, which is much cheaper.
  Waiter* loner_ = nullptr;
  bool contended_ = false;   ///< There is a waiter.
  bool has_ticked_ = false;  ///< Until the timer first fires, no waiter can have lapsed.
  std::uint32_t overtakings_ = 0;
  std::uint32_t reservation_ticks_ = 0;
  Sleepers asleep_;
  WaitList woken_;
  std::size_t promised_ = 0;  ///< What the woken want.
  Waiter* reserver_ = nullptr;
  std::uint64_t tickets_ = 0;

  SpinLock& lock_;
  Timers* timer_set_in_ = nullptr;
  TimerEntry timer_;
};

/// `Permits` with a lock of their own. A call that concerns no waiter does without a `Locked`, which is faster.
class PermitPool {
 public:
  explicit PermitPool(std::size_t count) noexcept : permits_(lock_, count) {}

  bool try_take(std::size_t count) noexcept {
    Locked locked(lock_);
    return permits_.try_take(count, locked);
  }

  bool take_or_wait(std::size_t count, WeightedWaiter& waiter, const Waker& waker) noexcept {
    lock_.lock();
    if (waiter.enrolled || !permits_.take_quietly(count)) return take_or_wait_and_unlock(count, waiter, waker);
    lock_.unlock();
    return true;
  }

  void give(std::size_t count) noexcept {
    lock_.lock();
    if (permits_.has_sleeper()) return give_and_unlock(count);
    permits_.give_quietly(count);
    lock_.unlock();
  }

  void withdraw(Waiter& waiter) noexcept;
  std::size_t available() const noexcept;

 private:
  bool take_or_wait_and_unlock(std::size_t count, Waiter& waiter, const Waker& waker) noexcept;
  void give_and_unlock(std::size_t count) noexcept;

  mutable SpinLock lock_;
  Permits permits_;
};

}  // namespace rouse::detail
