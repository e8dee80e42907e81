// A count, and a fair queue of the futures that wait to take from it. The count is a semaphore's or a lock's permits, a
// channel's room or its messages, or the notifications of a `Notify`.
//
// Any thread may use a `Permits` while it holds the spin lock that was given to the constructor. The thread that fires
// timers takes the same lock.
//
// `give` wakes as many waiters as could be served, but hands them no permits. A running task may therefore overtake
// them, and the permits are not idle during a context switch. Two rules keep that fair:
//   1. Once the oldest waiter has been overtaken too often, it gets a reservation: no other future may take the permits
//      that it wants.
//   2. A future that is no longer polled blocks no other for ever. A timer runs while a woken waiter or a reservation
//      holds others up. When the wake or the reservation expires, its waiter is out of the queue until it is polled
//      again, and then comes back with its old ticket. Each reservation of a waiter lasts about twice as long as its
//      previous one, so a slow waiter gets a long enough reservation in the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include <rouse/detail/sync/wait_list.hpp>
#include <rouse/detail/sync/weighted_wait_list.hpp>
#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

/// How often the oldest waiter is overtaken before it gets a reservation. A reservation forces a context switch, and
/// this many operations make up for its cost.
inline constexpr std::uint16_t overtakings_before_reservation = 64;

/// Every member function is called with the lock held. A function that may wake a waiter takes a `Locked`.
class Permits final : private Wakeable {
 public:
  Permits(SpinLock& lock, std::size_t count) noexcept : available_(count), lock_(lock) {}
  ~Permits();

  /// The fast path of `try_take`. It also fails if taking the permits could wake a waiter or start a reservation.
  bool take_fast(std::size_t count) noexcept {
    if (available_ < count) return false;
    if (contended_) [[unlikely]] {
      if (!overtake_fast(count)) return false;
    }
    available_ -= count;
    return true;
  }

  /// The fast path of `take_or_wait`, or of `try_take` if `waiter` is null.
  [[gnu::always_inline]] bool take_fast(std::size_t count, Waiter* waiter) noexcept {
    if (waiter == nullptr || !waiter->is_waiting) return take_fast(count);
    if (waiter != sole_waiter_ || available_ < count) return false;
    available_ -= count;
    sole_waiter_ = nullptr;
    wakes_above_ = never;
    contended_ = waiter->is_waiting = waiter->woken = false;
    overtakings_ = 0;
    return true;
  }

  bool has_waiters() const noexcept { return contended_; }

  /// False if giving `count` permits is sure to wake nobody.
  bool may_wake(std::size_t count) const noexcept {
    ROUSE_ASSERT((wakes_above_ != never) == (sole_waiter_ ? !sole_waiter_->woken : !unwoken_.is_empty()),
                 "the summary of the queue is up to date whenever the lock is taken");
    return available_ + count > wakes_above_;
  }

  /// The fast path of `give`.
  void give_fast(std::size_t count) noexcept {
    ROUSE_ASSERT(!may_wake(count), "permits are given without a wake only if no waiter needs one");
    available_ += count;
  }

  bool try_take(std::size_t count, Locked& locked) noexcept {
    return contended_ ? take_contended(count, locked) : take_fast(count);
  }

  /// Returns true if the permits were taken. Otherwise `waker` will be called when another try is worth making. If
  /// `count` is more than 1, `waiter` must be a `WeightedWaiter`.
  [[gnu::always_inline]] bool take_or_wait(std::size_t count, Waiter& waiter, const Waker& waker,
                                           Locked& locked) noexcept {
    if (waiter.is_waiting ? take_fast(count, &waiter) : try_take(count, locked)) return true;
    if (contended_ || waiter.is_waiting) return take_queued(count, waiter, waker, locked);
    sole_waiter_ = &waiter;
    wakes_above_ = count - 1;
    contended_ = waiter.is_waiting = true;
    waiter.wants = count;
    waiter.waker.set(waker, locked);
    return false;
  }

  [[gnu::always_inline]] void give(std::size_t count, Locked& locked) noexcept {
    available_ += count;
    if (!may_wake(0)) return;
    if (!sole_waiter_) return dispatch(locked);
    wakes_above_ = never;
    sole_waiter_->woken = true;
    sole_waiter_->waker.wake(locked);
  }

  /// Ends a wait. If the waiter was woken and has not taken its permits, the wake passes to another waiter.
  void leave(Waiter& waiter, Locked& locked) noexcept;
  /// Empties the queue, wakes every waiter that was not woken yet, and ends any reservation.
  void wake_all(Locked& locked) noexcept;

  /// Does `wake_all`, and makes `take_fast` fail for good, so that the fast path needs no test of its own. Afterwards
  /// the owner may still give permits, but must neither take any in another way nor call `leave`.
  void close(Locked& locked) noexcept;
  bool is_closed() const noexcept { return closed_; }

  std::size_t available() const noexcept { return available_; }

 private:
  static constexpr std::size_t never = std::numeric_limits<std::size_t>::max();

  /// Returns true, and counts the overtaking, if the caller may take `count` available permits ahead of the waiters
  /// without any change to the queue.
  bool overtake_fast(std::size_t count) noexcept {
    if (reserver_) return available_ - count >= reserver_->wants;
    if (overtakings_ + 1 >= overtaking_limit_) return false;
    ++overtakings_;
    return true;
  }

  bool take_contended(std::size_t count, Locked& locked) noexcept;
  bool take_queued(std::size_t count, Waiter& waiter, const Waker& waker, Locked& locked) noexcept;
  bool may_take(std::size_t count, const Waiter* taker) const noexcept;
  void note_overtaking() noexcept;
  Waiter* oldest() const noexcept;

  void enqueue_sole_waiter() noexcept;
  void dequeue(Waiter& waiter) noexcept;
  void wake(Waiter& waiter, Locked& locked) noexcept;
  /// Follows every change to the queue. It wakes the waiters that can be served, starts or stops the timer, and updates
  /// the summary.
  void dispatch(Locked& locked) noexcept;
  void wake_waiters_that_fit(Locked& locked) noexcept;

  /// Returns false if the timer thread cannot be started.
  bool start_timer() noexcept;
  void stop_timer() noexcept;
  // This object is its timer's waker. It counts no references: the destructor waits for a wake that is under way.
  void retain() noexcept override {}
  void release() noexcept override {}
  void wake_by_ref() noexcept override {}
  void wake_and_release() noexcept override;

  std::size_t available_;
  /// The only waiter, which is then in neither list. It moves to a list when a second waiter arrives, or anything else
  /// needs the slow path.
  ///
  /// This second way to wait is kept because it saves about a third of the instructions of a round trip in
  /// `rouse-yardstick ping_pong 1`.
  Waiter* sole_waiter_ = nullptr;
  Waiter* reserver_ = nullptr;  ///< The waiter that has the reservation, or null.

  // A summary of the queue, so that the fast paths need not look at the lists.
  std::size_t wakes_above_ = never;  ///< While no more permits than this are available, nobody needs a wake.
  bool contended_ = false;           ///< There is a sole waiter or a waiter in a list, or `closed_` is set.
  bool closed_ = false;
  std::uint16_t overtakings_ = 0;  ///< How often the oldest waiter has been overtaken.
  std::uint16_t overtaking_limit_ = overtakings_before_reservation;  ///< The overtaking that starts a reservation.

  std::uint32_t reservation_ticks_ = 0;  ///< The timer's ticks until the reservation expires.
  WeightedWaitList unwoken_;
  WaitList woken_;                   ///< The waiters that have been woken and not polled since.
  std::size_t wanted_by_woken_ = 0;  ///< The sum of `wants` over `woken_`.
  std::uint64_t tickets_ = 0;

  SpinLock& lock_;
  Timers* timer_armed_in_ = nullptr;  ///< Null unless the timer is armed, or its wake is under way.
  TimerEntry timer_;
};

}  // namespace rouse::detail
