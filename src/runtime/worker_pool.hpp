// The threads behind a `Runtime`: a worker for each core, the monitor, the stall reporter and the blocking pool.
//
// Only the thread that makes or destroys the `Runtime` starts and stops those threads. Any thread may call the rest.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>

#include <rouse/runtime/runtime.hpp>

#include "observe/tracer.hpp"
#include "runtime/blocking_pool.hpp"
#include "runtime/worker.hpp"
#include "scheduler/shared.hpp"
#include "thread/threads.hpp"

namespace rouse::detail {

/// Spawners keep this object alive after its threads have stopped.
class WorkerPool final : public Shared, public std::enable_shared_from_this<WorkerPool> {
 public:
  explicit WorkerPool(const RuntimeOptions& options);

  std::shared_ptr<Scheduler> lease() override;
  std::shared_ptr<BlockingQueue> blocking_queue() noexcept override { return blocking_; }
  void check_usable() const override;
  bool runs_during_exit() const noexcept override;
  void on_all_parked() noexcept override;

  static void refuse_in_simulation();
  /// Throws `UsageError` inside one of this runtime's own tasks, even within `block_in_place`.
  void refuse_own_task(const char* call) const;
  /// True if a shutdown would have to wait for the calling thread.
  bool waits_for_this_thread() const noexcept;

  /// If this throws, `stop_threads` must still follow.
  void start_threads();
  /// Joins every thread. Call this only once the pool is closed and has no tasks.
  void stop_threads() noexcept;
  /// Takes the place of a shutdown in a process that is exiting. Each thread ends after its current poll or call, so
  /// that none runs users' code while static objects are destroyed. This waits for the threads until the deadline.
  void halt_threads(WakeTime deadline) noexcept;
  /// Keeps the pool from ever being destroyed.
  void leak() noexcept { leaked_ = shared_from_this(); }

  enum class Until { no_tasks, no_tasks_or_spawners };
  /// Returns false if the deadline came first.
  bool wait(Until until, WakeTime deadline);

  Metrics metrics() const;
  Dump dump();

  Tracer tracer;

 private:
  void start_monitor();
  void start_stall_reporter();
  void start_thread_starter();
  void join_threads(WakeTime deadline) noexcept;

  // `quiescence.cpp` has these.
  void wake_waiters() noexcept;
  bool has_reached(Until until) const noexcept;

  WorkerSettings settings_;
  std::deque<Worker> workers_;
  std::thread monitor_;
  std::thread
      stall_reporter_;  ///< This is not the monitor's thread, so that a slow `on_stall` cannot delay the monitor.
  const std::shared_ptr<BlockingPool> blocking_;
  /// A thread that starts threads for the workers. It exists only if `on_thread_start` has changed a worker's priority.
  std::shared_ptr<BlockingPool> thread_starter_;
  std::shared_ptr<WorkerPool> leaked_;
  std::mutex dumping_;  ///< Lets one dump run at a time.

  std::atomic<std::uint64_t> leases_made_ = 0;
  std::atomic<std::uint64_t> leases_ended_ = 0;
  std::atomic<std::size_t> waiters_ = 0;  ///< How many threads are in `wait`.
  std::mutex waiters_mutex_;
  std::condition_variable waiters_wake_;
};

}  // namespace rouse::detail
