// A remote is what other threads may touch of a core: thieves, waking threads, the monitor and reports.
//
// Who may touch what:
//   the functions and the other members      See the comment of each function, or of the member's type.
//   registry                                 Any thread, under the registry's own lock.
//   current_poll, probe, statistics, tick    The thread that has the core writes them, and any thread reads them.
//   parker                                   The thread that has the core parks in it. Others call `unpark`.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/task/task_header.hpp>

#include "core/parker.hpp"
#include "probe/busy_time.hpp"
#include "probe/counter.hpp"
#include "probe/current_poll.hpp"
#include "probe/probe.hpp"
#include "scheduler/driver.hpp"
#include "scheduler/lifo_slot.hpp"
#include "scheduler/run_queues.hpp"
#include "scheduler/steal_back_off.hpp"
#include "task/group_table.hpp"
#include "task/registry.hpp"
#include "time/core_timers.hpp"

namespace rouse::detail {

struct CoreStatistics {
  BusyTime busy;
  Counter steals;
  Counter parks;
  Counter spawned;
  Counter ended;     ///< A task counts here before its handle can see that it is complete.
  Counter finished;  ///< A task counts here once its listeners and the exception handler have run too.
  Counter cancelled;
};

/// The tick that a core is in, or was in last. These are only hints for thieves, so all accesses are relaxed.
struct CurrentTick {
  std::atomic<std::chrono::steady_clock::time_point> began;
  std::atomic<GroupIndex> group = 0;
};

class Remote {
 public:
  Remote(std::size_t own_index, const GroupTable& groups, LifoSlot& lifo_slot, ForkQueue::Deque& forks,
         const DriverLock& driver_lock, bool histograms)
      : probe(histograms),
        index(own_index),
        groups_(groups),
        lifo_slot_(lifo_slot),
        forks_(forks),
        driver_lock_(driver_lock) {}

  /// The default group's queues are at a fixed place, so a program without groups follows no pointer to them.
  RunQueues& queues(std::size_t group) const noexcept {
    if (group == 0) [[likely]]
      return default_queues_;
    return *queues_[group];
  }
  /// Call this before the group is in the `GroupTable`, which then publishes the queues.
  void add_queues(GroupIndex group) {
    if (group > 0) queues_[group] = std::make_unique<RunQueues>(group);
  }

  // For thieves and the monitor. The answers may be out of date, unless a fence comes before the call.

  /// The LIFO slot does not count.
  std::size_t queue_depth() const noexcept {
    std::size_t depth = 0;
    for (std::size_t group = 0, count = groups_.size(); group < count; ++group) depth += queues(group).size();
    return depth;
  }
  bool has_work_to_steal() const noexcept { return queue_depth() > 0 || !forks_.is_empty(); }
  /// False during a back-off, whatever is queued.
  bool has_work_for_searchers() const noexcept { return !steal_back_off.is_on() && has_work_to_steal(); }
  /// True if the core has tasks that no searcher would find.
  bool has_hidden_tasks() const noexcept {
    return peek_lifo_task() != nullptr || (steal_back_off.is_on() && queue_depth() > 0);
  }
  bool has_forks_of(GroupIndex group) const noexcept {
    return !forks_.is_empty() && (groups_.size() == 1 || tick.group.load(std::memory_order_relaxed) == group);
  }
  /// Returns the oldest fork of the running task, or null.
  Stealable* steal_fork() noexcept { return forks_.steal(); }
  /// Empties the LIFO slot. The caller must complete the wake of the task that it gets; see `LifoSlot`.
  TaskHeader* steal_lifo_task() noexcept { return lifo_slot_.take(); }
  const TaskHeader* peek_lifo_task() const noexcept { return lifo_slot_.peek(); }

  // For waking threads.

  /// Ends the core's current park, or else its next one, whether that is on the futex or in the driver.
  void unpark() noexcept {
    if (parker.unpark()) driver_lock_.driver()->unpark();
  }

  Registry registry;
  CurrentPoll current_poll;
  /// Any thread may set this, to make the core read the clock after its current poll, and `yield_if_due` at its next
  /// call. It is only a hint, so its accesses are relaxed.
  std::atomic<bool> is_interrupted = false;
  Probe probe;
  CoreStatistics statistics;

  // The core writes the fields above at each poll, so what thieves and waking threads use is on other cache lines.
  alignas(cache_line) CurrentTick tick;
  alignas(cache_line) Parker parker;
  StealBackOff steal_back_off{current_poll};
  /// Set while another thread waits to have the core; see `Shared::recall`.
  Atomic<bool> is_recalled{false};
  alignas(cache_line) const std::size_t index;
  CoreTimers timers;

 private:
  const GroupTable& groups_;
  LifoSlot& lifo_slot_;
  ForkQueue::Deque& forks_;
  const DriverLock& driver_lock_;
  std::array<std::unique_ptr<RunQueues>, GroupOptions::most_groups> queues_;
  mutable RunQueues default_queues_{0};
};

}  // namespace rouse::detail
