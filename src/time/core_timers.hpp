// The timers that tasks have set on one core. The core takes a shard for them with its first timer.
//
// Any thread may call `leave_to_timer_thread`. The rest is for the thread that has the core.
#pragma once

#include <chrono>

#include <rouse/detail/core/atomics.hpp>

#include "time/timer_shard.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {

class CoreTimers {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  CoreTimers() noexcept = default;
  CoreTimers(const CoreTimers&) = delete;
  CoreTimers& operator=(const CoreTimers&) = delete;
  /// A timer may outlive its runtime, so the shard lives on, and some later core takes it.
  ~CoreTimers() {
    if (TimerShard* own = shard()) return_timer_shard(*own);
  }

  /// Throws if the timer thread cannot be started, or if there is no memory for a shard.
  Timers& get() {
    if (!shard()) [[unlikely]]
      shard_.store(&take_timer_shard(), std::memory_order_release);  // pairs with the acquire in shard()
    return *shard();
  }

  bool has_due(TimePoint now) const noexcept {
    const TimerShard* own = shard();
    return own != nullptr && own->has_due(from_steady(now));
  }
  /// Call this only if `has_due` was true.
  void fire_due(TimePoint now) noexcept { shard()->fire_for_core(from_steady(now)); }

  /// The core promises to call `fire_due` often.
  void take_from_timer_thread() noexcept { set_fired_by_core(true); }
  void leave_to_timer_thread() noexcept { set_fired_by_core(false); }

  /// Returns the deadline for the core's park. A core that wakes by itself runs its timers sooner than one that the
  /// timer thread has to unpark.
  WakeTime prepare_to_park(TimePoint now) noexcept {
    TimerShard* own = shard();
    const Clock::time_point time = own ? own->prepare_to_park(from_steady(now)) : Clock::time_point::max();
    if (time == Clock::time_point::max()) return {};
    const TimePoint deadline = to_steady(time);
    return deadline - usual_timer_slack > now ? deadline - usual_timer_slack : deadline;
  }

 private:
  /// The kernel lets a thread oversleep by this much, and usually does. A worker's slack stays as it is, since users'
  /// code and child processes would inherit a change.
  static constexpr std::chrono::microseconds usual_timer_slack{50};

  TimerShard* shard() const noexcept { return shard_.load(std::memory_order_acquire); }

  void set_fired_by_core(bool by_core) noexcept {
    TimerShard* own = shard();
    if (own != nullptr && own->is_fired_by_core() != by_core) own->set_fired_by_core(by_core);
  }

  Atomic<TimerShard*> shard_{nullptr};
};

}  // namespace rouse::detail
