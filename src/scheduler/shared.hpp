// What the cores of one runtime share. Any thread may touch all of it, except that `core(index)` is for the one thread
// that is to have that core.
//
// Why no wake-up is lost. Two parties each write, and then read what the other one writes, in a sequentially consistent
// order:
//
//   1. A thread that has queued a task reads the counts in `Idle`. If no core is searching and some core is parked, it
//      unparks one. This is `notify_without_fence`. A push on the injection queue needs no fence before it, because the
//      push ends with a sequentially consistent write.
//   2. A core that has found a task, or is about to park, changes those counts. If it leaves no core searching and some
//      core parked, it looks at every queue, and unparks a core if it sees a task. This is `notify_if_tasks_are_left`.
//
// At least one of the two reads sees the other party's write. So while a task is queued, some core is searching or no
// core is parked. An unparked core counts as searching from the moment it is picked, so a burst of tasks unparks the
// cores one after another, each by the one before it.
//
// A push on a core's own queue has no such write, so there step 1 may miss a peer that is just parking. A core that
// fills its LIFO slot leaves out the whole step, and both steps leave out the queues of a core whose `StealBackOff` is
// on. In each case the core is awake, and so gets to the task itself. If it is stuck in a poll, `Monitor` does step 1
// for it, behind a fence.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/scheduler.hpp>

#include "core/chaos.hpp"
#include "scheduler/blocked_polls.hpp"
#include "scheduler/driver.hpp"
#include "scheduler/idle.hpp"
#include "scheduler/injection_queue.hpp"
#include "scheduler/long_polls.hpp"
#include "scheduler/monitor_switch.hpp"
#include "scheduler/remote.hpp"
#include "scheduler/tuning.hpp"

namespace rouse::detail {

class Core;

/// This class starts no thread. A derived class, such as `WorkerPool`, gives the cores to threads. The `ListLinks`
/// base puts the runtime on the list that gdb reads; see `observe/debuggers.hpp`.
class Shared : public Scheduler, public ListLinks<Shared> {
 public:
  struct Options {
    std::size_t cores;
    std::size_t max_tasks = unlimited;
    bool histograms = false;
    ExceptionHandler on_unhandled_exception = {};
    bool use_io_uring = false;
  };

  Core& core(std::size_t index) noexcept { return *cores_[index]; }
  std::span<Remote* const> remotes() const noexcept { return remotes_; }
  std::size_t parallelism() const noexcept final { return remotes_.size(); }
  /// False in the child of a `fork()`, where none of the runtime's threads exists.
  bool belongs_to_this_process() const noexcept;

  // Queueing tasks. A task goes to the calling thread's core if it has one here, and else to its group's injection
  // queue.

  InjectionQueue& injection_queue(std::size_t group) const noexcept { return *injection_queues_[group]; }
  void start(TaskHeader& task) noexcept final;
  void schedule(TaskHeader& task) noexcept final;
  void wake_on_core(TaskHeader& task) noexcept final;
  /// Puts tasks that a dump has taken from the queues in their group's injection queue.
  void inject_again(GroupIndex group, std::span<TaskHeader* const> tasks) noexcept;

  // Unparking cores.

  /// Step 1 above. Call this after queueing a task.
  [[gnu::always_inline]] void notify_without_fence() noexcept {
    racy_point();
    if (idle.counts().needs_searcher()) [[unlikely]]
      unpark_one();
  }
  /// Step 1 above, for the monitor, which has seen a task in another thread's queue.
  void notify() noexcept {
    full_fence();
    notify_without_fence();
  }
  /// Step 2 above. `counts` is the result of the caller's own change to `Idle`.
  void notify_if_tasks_are_left(Idle::Counts counts) noexcept;
  /// Unparks this particular core, if it is parked.
  void unpark(std::size_t core) noexcept;
  /// Makes `run_worker` return on the thread that has the core, after its current tick. The caller clears
  /// `Remote::is_recalled` once it has the core. A core reads that flag again after it has told `Idle` that it parks.
  void recall(std::size_t core) noexcept;
  /// The last core to park calls this before it sleeps.
  virtual void on_all_parked() noexcept {}

  /// Returns the runtime's one driver. The first call that succeeds makes it. Only a task may call this.
  Result<std::shared_ptr<Driver>> driver(Result<std::shared_ptr<Driver>> (*make)(std::size_t rings));

  // Finding and counting tasks.

  /// Each core has a registry. One more, the last, takes the tasks that a dump finds before their first poll.
  Registry& registry(std::size_t index) noexcept {
    return index < remotes_.size() ? remotes_[index]->registry : unpolled_;
  }
  void for_each_registered_task(const std::function<void(TaskHeader&)>& visit);
  std::uint64_t tasks_spawned() const noexcept;
  /// The sum includes the tasks that have ended without a core.
  std::uint64_t sum_over_cores(Counter CoreStatistics::* counter) const noexcept;

  /// Counts a task that has ended on a thread that has lost its core.
  void count_without_core(Counter CoreStatistics::* counter) noexcept;

  // Shutdown, in this order.

  /// Cancels every task that is alive or is spawned later, except those that are exempt.
  void cancel_tasks();
  /// From now on, a task that an outside thread spawns is drained on that thread.
  void close() noexcept;
  /// Makes `run_worker` return on every worker. Call this only when no task is left.
  void stop() noexcept;
  /// Stops the driver. Call this once no thread has a core. Afterwards `*this` may be destroyed.
  void finish_shutdown() noexcept;

  /// Takes the place of those four in a process that is exiting. Each core stops after its current poll, and the tasks
  /// are left as they are.
  void halt() noexcept;
  /// True after `stop` or `halt`. `halt` also sets `is_cancelling`, so `tick` tests only that flag before each poll.
  bool is_stopping() const noexcept { return stopping_.load(); }
  bool may_have_tasks_left() const noexcept final { return !is_stopping(); }

  Idle idle;
  DriverLock driver_lock;
  MonitorSwitch monitor_switch;  ///< A core turns this on when it holds work that no other core is sure to find.
  MonitorSwitch stall_switch;    ///< A core turns this on whenever it is unparked, for the stall reports.
  SharedProbe outside_probe;     ///< Records the spawns and wakes that come from outside threads.
  BlockedPolls blocked_polls;
  LongPolls long_polls;
  const bool use_io_uring;  ///< The driver has a ring for each core.

 protected:
  explicit Shared(const Options& options);
  ~Shared();

 private:
  /// One of the injection queue's producers, for threads that have no core here. Such a thread holds the lock until it
  /// is done with `Shared`, because once its task is queued, nothing else keeps the runtime alive.
  struct alignas(cache_line) InjectionShard {
    SpinLock lock;
    Counter spawned;
  };

  void prepare_group(const GroupState& group) final;
  void start_without_core(TaskHeader& task) noexcept;
  Core* core_of_this_thread() const noexcept;
  void inject(std::size_t shard, GroupIndex group, std::span<TaskHeader* const> tasks) noexcept;
  void wait_for_outside_threads() noexcept;
  void unpark_one() noexcept;
  bool has_queued_tasks() const noexcept;

  alignas(cache_line) std::vector<std::unique_ptr<Core>> cores_;
  std::vector<Remote*> remotes_;
  const unsigned fork_generation_;  ///< `fork_generation()` differs from this in the child of a `fork()`.
  Atomic<bool> closed_{false};
  Atomic<bool> stopping_{false};

  /// The `GroupTable` publishes each entry.
  std::array<std::unique_ptr<InjectionQueue>, GroupOptions::most_groups> injection_queues_;
  Registry unpolled_;
  SpinLock without_core_lock_;
  CoreStatistics without_core_;
  std::array<InjectionShard, injection_shard_count> shards_;
  std::mutex making_driver_;
  std::shared_ptr<Driver> driver_;  ///< Written once, before `driver_lock.install` publishes it.
};

}  // namespace rouse::detail
