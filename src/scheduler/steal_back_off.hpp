// Keeps tasks that only talk to each other on one core.
//
// A wake already brings a task to the core of the task that woke it. What would scatter such tasks again is an idle
// core that steals them. Such a steal gains nothing, since one of the two cores is soon idle again. So the core that
// runs out of tasks compares the time for which both have worked with what the steal has cost. After a loss, the idle
// cores leave the other core alone for a while.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <rouse/detail/core/atomics.hpp>

#include "probe/current_poll.hpp"
#include "scheduler/tuning.hpp"

namespace rouse::detail {

/// While a core's back-off is on, searchers do not look at its queues, and it unparks no peer for them. As with the
/// LIFO slot, the core is awake and gets to those tasks itself. If it is stuck in a poll, the monitor ends the
/// back-off.
///
/// Any thread may call any function. The accesses are relaxed and pair with nothing: `Shared::notify` has the fence
/// that shows the monitor's `end` to a searcher.
class StealBackOff {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit StealBackOff(const CurrentPoll& current_poll) noexcept : current_poll_(current_poll) {}

  /// How many polls the core has begun.
  std::uint64_t polls() const noexcept { return current_poll_.polls(); }

  bool is_on() const noexcept { return until_.load(std::memory_order_relaxed) != 0; }
  void begin(TimePoint until) noexcept { until_.store(until.time_since_epoch().count(), std::memory_order_relaxed); }

  /// Ends the back-off if it is due to end by `now`, and returns true if it did.
  bool end(TimePoint now = TimePoint::max()) noexcept {
    const TimePoint::rep until = until_.load(std::memory_order_relaxed);
    if (until == 0 || until > now.time_since_epoch().count()) return false;
    until_.store(0, std::memory_order_relaxed);
    return true;
  }

  struct Theft {
    StealBackOff* thief;
    std::size_t tasks;  ///< Only the tasks that had run before count.
  };
  /// Only the last theft is kept, and a race may pair one theft's thief with another's count. That only makes an
  /// estimate worse.
  void note_theft(Theft theft) noexcept {
    stolen_.store(theft.tasks, std::memory_order_relaxed);
    thief_.store(theft.thief, std::memory_order_relaxed);
  }
  /// The result's `thief` is null if there has been no theft since the last call.
  Theft take_theft() noexcept {
    const Theft theft{thief_.load(std::memory_order_relaxed), stolen_.load(std::memory_order_relaxed)};
    if (theft.thief) thief_.store(nullptr, std::memory_order_relaxed);
    return theft;
  }

 private:
  const CurrentPoll& current_poll_;
  Atomic<TimePoint::rep> until_{0};
  Atomic<StealBackOff*> thief_{nullptr};
  Atomic<std::size_t> stolen_{0};
};

/// What a core's last steal has gained or lost, whether the core was the thief or the victim. Only the steals of
/// searching cores count. Only the thread that has the core touches this.
class StealProfit {
 public:
  using Time = std::chrono::nanoseconds;

  void note_steal(StealBackOff& other_core, std::size_t tasks) noexcept {
    other_core_ = &other_core;
    balance_ = std::min<Time>(balance_, most_saved_steal_profit) - cost_of_a_steal -
               static_cast<Time::rep>(tasks) * cost_of_a_stolen_task;
    contended_locks_at_steal_ = contended_locks();
    others_polls_at_steal_ = other_core.polls();
  }

  /// The core is leaving this thread, whose count of contended locks means nothing on the next.
  void forget_steal() noexcept { other_core_ = nullptr; }

  /// The core has run tasks for `time`.
  void note_work(Time time) noexcept {
    if (other_core_) balance_ += time;
  }

  /// The core has run out of tasks. If the steal was a loss, this begins the other core's back-off.
  void settle(StealBackOff::TimePoint now) noexcept {
    StealBackOff* other_core = std::exchange(other_core_, nullptr);
    if (!other_core) return;
    balance_ -= static_cast<Time::rep>(contended_locks() - contended_locks_at_steal_) * cost_of_a_contended_lock;
    const Time loss = -balance_;
    steals_in_reverse_ = loss > Time::zero() && !steals_in_reverse_;
    if (loss <= Time::zero()) return;
    balance_ = {};
    // A core that is still in the same poll may be stuck, and then its tasks need a thief, whatever that costs.
    if (other_core->polls() != others_polls_at_steal_)
      other_core->begin(now + std::min<Time>(loss * steal_back_off_per_loss, longest_steal_back_off));
  }

  /// Each loss reverses the order in which the next steal tries the victim's queues, since another queue may have tasks
  /// of another kind. A gain restores the order.
  bool steals_in_reverse() const noexcept { return steals_in_reverse_; }

 private:
  StealBackOff* other_core_ = nullptr;
  Time balance_ = most_saved_steal_profit;
  std::uint64_t contended_locks_at_steal_ = 0;
  std::uint64_t others_polls_at_steal_ = 0;
  bool steals_in_reverse_ = false;
};

}  // namespace rouse::detail
