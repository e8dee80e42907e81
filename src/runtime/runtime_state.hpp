// What lies behind both kinds of runtime, apart from the threads that have the cores: the blocking pool, the reports,
// and the counts that say when no task is left.
//
// Only the thread that makes or destroys the runtime starts and stops threads. Any thread may call the rest.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include <rouse/runtime/runtime.hpp>

#include "observe/tracer.hpp"
#include "runtime/blocking_pool.hpp"
#include "scheduler/shared.hpp"
#include "thread/threads.hpp"

namespace rouse::detail {

/// Spawners keep this object alive after its threads have stopped.
class RuntimeState : public Shared, public std::enable_shared_from_this<RuntimeState> {
 public:
  std::shared_ptr<Scheduler> lease() final;
  std::shared_ptr<BlockingQueue> blocking_queue() noexcept final { return blocking_; }
  void check_usable() const final;
  void on_all_parked() noexcept final;

  /// Throws `UsageError` inside one of this runtime's own tasks, even within `block_in_place`.
  void refuse_own_task(const char* call) const;
  /// Cancels the tasks and closes the runtime, in time to return by `deadline`. It ends the program if the calling
  /// thread could never see the tasks end.
  virtual void begin_destruction(WakeTime deadline);

  /// If this throws, `stop_threads` must still follow.
  void start_threads();
  /// Joins every thread. Call this only once the runtime is closed and has no tasks.
  void stop_threads() noexcept;
  /// Takes the place of a shutdown in a process that is exiting. Each thread ends after its current poll or call, so
  /// that none runs users' code while static objects are destroyed. This waits for the threads until the deadline.
  void halt_threads(WakeTime deadline) noexcept;
  /// Keeps this object from ever being destroyed.
  void leak() noexcept { leaked_ = shared_from_this(); }

  enum class Until { no_tasks, no_tasks_or_spawners };
  /// Returns false if the deadline came first.
  virtual bool wait(Until until, WakeTime deadline);

  Metrics metrics() const;
  Dump dump();

  Tracer tracer;

 protected:
  /// Throws `std::invalid_argument` for senseless options, and `UsageError` inside a simulation.
  explicit RuntimeState(const RuntimeOptions& options);
  ~RuntimeState() = default;

  /// Starts whatever runs the cores.
  virtual void start_cores() = 0;
  /// Joins the threads that `start_cores` has started, once `Shared` is stopping. For the deadline, see `join_thread`.
  virtual void join_cores(WakeTime deadline) noexcept = 0;

  bool has_reached(Until until) const noexcept;

  RuntimeOptions options_;
  const ThreadSettings thread_settings_ = ThreadSettings::of_caller();

 private:
  void start_stall_reporter();
  void join_threads(WakeTime deadline) noexcept;
  void wake_waiters() noexcept;

  /// This is not the monitor's thread, so that a slow `on_stall` cannot delay the monitor.
  std::thread stall_reporter_;
  const std::shared_ptr<BlockingPool> blocking_;
  std::shared_ptr<RuntimeState> leaked_;
  std::mutex dumping_;  ///< Lets one dump run at a time.

  // `quiescence.cpp` uses these.
  std::atomic<std::uint64_t> leases_made_ = 0;
  std::atomic<std::uint64_t> leases_ended_ = 0;
  std::atomic<std::size_t> waiters_ = 0;  ///< How many threads are in `wait`.
  std::mutex waiters_mutex_;
  std::condition_variable waiters_wake_;
};

}  // namespace rouse::detail
