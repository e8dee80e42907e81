#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/runtime.hpp>

#include "probe/busy_time.hpp"
#include "probe/counter.hpp"
#include "probe/current_poll.hpp"
#include "probe/probe.hpp"
#include "scheduler/local_queue.hpp"
#include "task/registry.hpp"

namespace rouse::detail {

class Driver;
class WorkerPool;

/// One thread's share of a runtime. `worker.cpp` runs tasks; `steal.cpp` finds them when there are none at hand.
class alignas(cache_line) Core final : public ForkQueue {
 public:
  Core(WorkerPool& pool, std::size_t own_index, const RuntimeOptions& options)
      : index(own_index), probe(options.histograms), pool_(pool), has_peers_(options.workers > 1) {}

  // On its own thread.

  /// Runs tasks until the pool stops.
  void run() noexcept;
  void push_spawned(TaskHeader& task) noexcept;
  void push_woken(TaskHeader& task) noexcept;
  /// Takes over a reference, and wakes the task once the current poll has ended.
  void wake_next(TaskHeader& task) noexcept;
  void announce_forks() noexcept override { offer_to_peers(); }
  WorkerPool& pool() const noexcept { return pool_; }

  // From any thread.

  /// The caller gets a reference, and owes the task a wake.
  TaskHeader* take_next_slot() noexcept {
    TaskHeader* task = next_slot_.load(std::memory_order_relaxed);  // a hint, unless this is the only thread
    if (!task) return nullptr;
    if (has_peers_) return next_slot_.exchange(nullptr, std::memory_order_acquire);  // pairs with wake_next()
    next_slot_.store(nullptr, std::memory_order_relaxed);
    return task;
  }
  bool has_work_to_steal() const noexcept { return queue_.size() > 0 || !deque.is_empty(); }

  std::size_t queue_depth() const noexcept { return queue_.size(); }
  /// Takes tasks as a thief would, for a caller that will put them in the injection queue.
  std::size_t lend_queued(std::span<TaskHeader*> out) noexcept {
    const std::size_t count = queue_.take_half(out);
    lent_.fetch_add(count, std::memory_order_relaxed);
    return count;
  }
  /// Only a hint, and only to compare.
  const TaskHeader* next_task() const noexcept { return next_slot_.load(std::memory_order_relaxed); }

  Registry registry;
  const std::size_t index;
  CurrentPoll current;
  Probe probe;
  BusyTime busy;

  Counter steals;
  Counter parks;
  Counter spawned;
  Counter ended;     ///< Counted before a handle can see it.
  Counter finished;  ///< Counted after the listeners and the handler have run too.
  Counter cancellations;

 private:
  /// A burst of a few thousand spawns stays on this worker. The ring takes 32 kB.
  static constexpr std::uint32_t queue_capacity = 4096;
  /// The most tasks that move between queues at once.
  static constexpr std::size_t batch = 256;

  /// A task whose poll has begun.
  struct Turn {
    TaskHeader* task = nullptr;
    bool cancelled = false;
  };

  Turn next_turn() noexcept;
  Turn turn_from_next_slot() noexcept;
  void poll(TaskHeader& task, bool cancelled) noexcept;
  void begin_first_poll(TaskHeader& task) noexcept;
  void retire(TaskHeader& task, bool cancelled) noexcept;
  void enqueue(TaskHeader& task) noexcept;
  void requeue(TaskHeader& task) noexcept;
  void overflow(TaskHeader& task) noexcept;
  void offer_to_peers() noexcept;

  /// Searches and sleeps until there is a task. Null once the pool stops.
  TaskHeader* find_task() noexcept;
  /// False once the pool stops.
  bool sleep(Driver* driver) noexcept;
  TaskHeader* search() noexcept;
  TaskHeader* steal() noexcept;
  TaskHeader* steal_fork(Core& victim) noexcept;
  TaskHeader* take_injected() noexcept;
  /// Queues the tasks whose events have come. False if the seat was not to be had.
  bool poll_driver() noexcept;
  void leave_seat(Driver& driver) noexcept;
  TaskHeader* keep(std::span<TaskHeader*> tasks) noexcept;

  WorkerPool& pool_;
  const bool has_peers_;
  /// The task that the running one woke last. It runs next, while what it was sent is still in the cache. Thieves leave
  /// it alone; only the watch takes it. The wake has not reached its state word yet, which saves an atomic operation.
  Atomic<TaskHeader*> next_slot_{nullptr};
  std::atomic<std::size_t> lent_ = 0;  ///< Only a hint.
  unsigned next_slot_turns_ = 0;
  unsigned polls_until_injected_ = 0;
  bool drivers_turn_ = false;
  bool spinning_pays_ = true;
  LocalQueue<TaskHeader*, queue_capacity> queue_;
};

}  // namespace rouse::detail
