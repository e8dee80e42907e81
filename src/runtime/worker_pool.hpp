#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/runtime/runtime.hpp>

#include "observe/tracer.hpp"
#include "runtime/blocking_pool.hpp"
#include "scheduler/core.hpp"
#include "scheduler/idle.hpp"
#include "scheduler/injection_queue.hpp"
#include "scheduler/monitor.hpp"
#include "thread/threads.hpp"

namespace rouse::detail {

/// The scheduler behind a `Runtime`: what its workers share. Spawners keep it alive after the threads have stopped.
class WorkerPool final : public Scheduler,
                         public ListLinks<WorkerPool>,
                         public std::enable_shared_from_this<WorkerPool> {
 public:
  explicit WorkerPool(const RuntimeOptions& options);

  void start(TaskHeader& task) noexcept override;
  void schedule(TaskHeader& task) noexcept override;
  std::shared_ptr<Scheduler> lease() override;
  std::shared_ptr<BlockingQueue> blocking_queue() noexcept override;
  std::size_t parallelism() const noexcept override { return workers.size(); }
  void check_usable() const override;
  bool runs_during_exit() const noexcept override;
  static void refuse_in_simulation();

  /// False in the child of a `fork()`.
  bool has_threads() const noexcept;
  /// True if the pool could not stop before the caller has returned.
  bool waits_for_this_thread() const noexcept;

  // Its life, in order.

  /// If this throws, `stop_threads` must still follow.
  void start_threads(const RuntimeOptions& options);
  void cancel_tasks();
  /// From now on, what outside threads spawn is drained on those threads.
  void close() noexcept;
  /// Only once it is closed and has no tasks.
  void stop_threads() noexcept;
  /// In place of the last three, for a process that is exiting. Each thread ends after its current poll or call, so
  /// that none runs users' code while static objects are destroyed. It waits for that until the deadline.
  void halt(WakeTime deadline) noexcept;
  /// Keeps the pool from ever being destroyed.
  void leave_behind() noexcept { left_behind_ = shared_from_this(); }

  enum class Until { no_tasks, no_tasks_or_spawners };
  /// False if the deadline came first.
  bool wait(Until until, WakeTime deadline);

  Metrics metrics() const;
  void for_each_listed_task(const std::function<void(TaskHeader&)>& visit);
  /// Puts every queued task in a registry, in a state in which it can be inspected. One thread at a time may call it.
  void list_queued_tasks();
  struct TaskLabel {
    std::uint64_t id;
    std::string name;
    std::source_location spawned_at;
  };
  /// Empty if the poll has ended.
  std::optional<TaskLabel> label_of(const Core& worker, const CurrentPoll::Seen& poll);
  /// Each worker has one, and the last is for `list_queued_tasks`.
  Registry& registry(std::size_t index) noexcept {
    return index < workers.size() ? workers[index]->registry : unpolled_;
  }

  // For the workers and the watch.

  /// The pool's one driver, which the first call that succeeds makes.
  Result<std::shared_ptr<Driver>> driver(Result<std::shared_ptr<Driver>> (*make)());
  using Scheduler::is_cancelling;
  /// True only if it is cancelling too, so that a worker has one flag to read before each poll.
  bool is_halted() const noexcept { return halted_; }
  bool cancels(const TaskHeader& task) const noexcept { return is_cancelling() && !task.exempt_from_shutdown; }
  bool has_queued_tasks() const noexcept;
  void all_workers_sleep() noexcept;

  const ThreadSettings thread_settings = ThreadSettings::of_caller();
  std::vector<std::unique_ptr<Core>> workers;
  InjectionQueue injected;
  Parking parking;
  Watch watch;
  Watch stall_watch;  ///< A thread of its own, so that a slow handler delays no rescue.
  SharedProbe outside;
  Tracer tracer;
  std::mutex dumping;

 private:
  /// Outside threads take these in turn, so few of them share one.
  static constexpr std::size_t entrance_count = 32;

  /// Where an outside thread comes in. It holds the lock until it is done with the pool, because once its task is
  /// queued nothing else keeps the pool alive.
  struct alignas(cache_line) Entrance {
    SpinLock lock;
    Counter spawned;
  };

  void start_worker(Core& worker, const RuntimeOptions& options);
  void start_starter(const RuntimeOptions& options);
  void join_threads(WakeTime deadline) noexcept;
  void inject(std::size_t entrance, TaskHeader& task) noexcept;
  void list_and_hand_back(std::span<TaskHeader* const> tasks) noexcept;
  void wait_for_visitors() noexcept;
  void wake_waiters() noexcept;

  bool has_reached(Until until) const noexcept;
  std::uint64_t tasks_spawned() const noexcept;
  std::uint64_t sum_over_workers(Counter Core::* counter) const noexcept;

  alignas(cache_line) std::atomic<bool> closed_ = false;
  std::atomic<bool> halted_ = false;
  const unsigned fork_generation_;
  std::vector<std::thread> threads_;
  /// One thread that starts threads for the workers. It exists only if `on_thread_start` changed a worker's priority.
  std::shared_ptr<BlockingPool> starter_;
  RunElsewhere run_on_starter_;
  std::shared_ptr<WorkerPool> left_behind_;
  Registry unpolled_;
  std::array<Entrance, entrance_count> entrances_;

  const std::shared_ptr<BlockingPool> blocking_;
  std::mutex installing_driver_;
  std::shared_ptr<Driver> driver_;

  std::atomic<std::uint64_t> leases_made_ = 0;
  std::atomic<std::uint64_t> leases_ended_ = 0;
  std::atomic<std::size_t> waiters_ = 0;
  std::mutex waiters_mutex_;
  std::condition_variable waiters_wake_;
};

}  // namespace rouse::detail
