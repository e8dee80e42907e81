// One wheel of the process's timers, with its lock. Any thread may call any function.
//
// The timer thread fires a shard's timers on time, unless the shard's core has taken them over. A core does that while
// it is busy, so that no other thread lies on the path of its timers. The timer thread then fires only the timers that
// are overdue by `grace_for_cores`, which they become if the core is stuck.
//
// To wake a thread costs as much CPU time as a hundred timers do. So while timers come densely, a sleeping thread
// pauses between them, and fires them in batches.
//
// Whoever makes a shard's `wake_time` earlier does so under the lock, and tells the `TimerParker` afterwards.
// time/timer_parker.hpp says why the timer thread then never parks past that time.
#pragma once

#include <chrono>
#include <cstddef>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/time/timers.hpp>

#include "time/timer_parker.hpp"
#include "time/wheel.hpp"

namespace rouse::detail {

/// A shorter time would make the timer thread take a CPU from a busy worker more often, only to find nothing due. The
/// number is not round, so that the thread does not wake in step with a periodic timer.
inline constexpr std::chrono::microseconds grace_for_cores{730};

class alignas(cache_line) TimerShard final : public Timers {
 public:
  explicit TimerShard(TimerParker& timer_thread) noexcept : timer_thread_(timer_thread) {}

  Clock::time_point now() noexcept override;
  void arm(TimerEntry& entry, Waker waker, Clock::time_point now) noexcept override;
  Waker disarm(TimerEntry& entry) noexcept override;
  std::size_t size() noexcept;

  // For the shard's core. `has_due` and `is_fired_by_core` take no lock, and their relaxed loads are only hints.

  bool has_due(Clock::time_point now) const noexcept {
    return next_deadline_.load(std::memory_order_relaxed) <= count_of(now);
  }
  bool is_fired_by_core() const noexcept { return is_fired_by_core_.load(std::memory_order_relaxed); }
  void set_fired_by_core(bool by_core) noexcept;
  /// The core is about to park. Returns when it should wake by itself. Timers that come densely stay with the core, and
  /// others go back to the timer thread, which keeps them on time even if the core wakes for a long poll.
  Clock::time_point prepare_to_park(Clock::time_point now) noexcept;
  /// Fires one batch of the due timers. Their wakers are called outside the lock.
  void fire_for_core(Clock::time_point now) noexcept { fire(now, false); }

  // For the timer thread.

  /// Fires one batch of the timers that are the timer thread's to fire, and returns when that thread must come back.
  Clock::time_point fire_for_timer_thread(Clock::time_point now) noexcept { return fire(now, true); }

  /// Set in the child of a `fork()`. The child has no timer thread for this shard, whose lock may stay locked for ever.
  bool is_from_parent = false;

 private:
  static std::int64_t count_of(Clock::time_point time) noexcept { return time.time_since_epoch().count(); }

  Clock::time_point fire(Clock::time_point now, bool is_timer_thread) noexcept;
  // The caller of these three holds the lock.
  /// Lengthens the pause between batches, in proportion to the timers that have fired. Call this once no timer is due.
  void pause(std::int64_t now) noexcept;
  std::int64_t next_batch() const noexcept;
  std::int64_t wake_time() const noexcept;

  SpinLock lock_;
  // These two are written only under the lock.
  Atomic<bool> is_fired_by_core_{false};
  Atomic<std::int64_t> next_deadline_{TimerParker::never};  ///< No timer is due before this time.
  std::size_t size_ = 0;
  std::size_t fired_without_pause_ = 0;
  std::int64_t pause_end_ = 0;  ///< A sleeping thread does not wake for a timer before this time.
  TimerParker& timer_thread_;
  Wheel wheel_;
};

}  // namespace rouse::detail
