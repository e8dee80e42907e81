// A remote is what other threads may touch of a core: thieves, waking threads, the monitor and reports.
//
// Who may touch what:
//   the functions                      Any thread.
//   registry                           Any thread, under the registry's own lock.
//   current_poll, probe, statistics    The thread that has the core writes them, and any thread reads them.
//   parker                             The thread that has the core parks in it. Others call `unpark`.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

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
#include "scheduler/local_queue.hpp"
#include "scheduler/tuning.hpp"
#include "task/registry.hpp"

namespace rouse::detail {

using LocalTaskQueue = LocalQueue<TaskHeader*, local_queue_capacity>;

struct CoreStatistics {
  BusyTime busy;
  Counter steals;
  Counter parks;
  Counter spawned;
  Counter ended;     ///< A task counts here before its handle can see that it is complete.
  Counter finished;  ///< A task counts here once its listeners and the exception handler have run too.
  Counter cancelled;
};

class Remote {
 public:
  Remote(std::size_t own_index, LocalTaskQueue& queue, LifoSlot& lifo_slot, ForkQueue::Deque& forks,
         const DriverLock& driver_lock, bool histograms)
      : probe(histograms),
        index(own_index),
        queue_(queue),
        lifo_slot_(lifo_slot),
        forks_(forks),
        driver_lock_(driver_lock) {}

  // For thieves and the monitor.

  /// The answer may be out of date, unless a fence comes before the call. The LIFO slot does not count.
  bool has_work_to_steal() const noexcept { return queue_.size() > 0 || !forks_.is_empty(); }
  /// Moves the older half of the local queue to `out`, and returns how many tasks that was.
  std::size_t steal_tasks(std::span<TaskHeader*> out) noexcept { return queue_.take_half(out); }
  /// Returns the oldest fork of the running task, or null.
  Stealable* steal_fork() noexcept { return forks_.is_empty() ? nullptr : forks_.steal(); }
  /// Empties the LIFO slot. The caller must complete the wake of the task that it gets; see `LifoSlot`.
  TaskHeader* steal_lifo_task() noexcept { return lifo_slot_.take(); }

  // For waking threads.

  /// Ends the core's current park, or else its next one, whether that is on the futex or in the driver.
  void unpark() noexcept {
    if (parker.unpark()) driver_lock_.driver()->unpark();
  }

  // For reports. These answers may be out of date.

  std::size_t queue_depth() const noexcept { return queue_.size(); }
  const TaskHeader* peek_lifo_task() const noexcept { return lifo_slot_.peek(); }
  /// As `steal_tasks`, for a dump, which will put the tasks in the injection queue.
  std::size_t take_for_dump(std::span<TaskHeader*> out) noexcept {
    const std::size_t count = steal_tasks(out);
    taken_for_dump.fetch_add(count, std::memory_order_relaxed);
    return count;
  }

  Registry registry;
  CurrentPoll current_poll;
  Probe probe;
  CoreStatistics statistics;
  /// How many tasks the core has yet to take back after a dump. This is only a hint, so its accesses are relaxed.
  std::atomic<std::size_t> taken_for_dump = 0;

  // The core writes the fields above at each poll, so what thieves and waking threads use is on other cache lines.
  alignas(cache_line) Parker parker;
  alignas(cache_line) const std::size_t index;

 private:
  LocalTaskQueue& queue_;
  LifoSlot& lifo_slot_;
  ForkQueue::Deque& forks_;
  const DriverLock& driver_lock_;
};

}  // namespace rouse::detail
