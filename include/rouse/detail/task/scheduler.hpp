#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/runtime/scheduler.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

class BlockingQueue;
class TaskHeader;

/// All that a task knows of whatever runs it.
class Scheduler {
 public:
  /// Takes a new task.
  virtual void start(TaskHeader& task) noexcept = 0;
  /// Queues a task that was woken.
  virtual void schedule(TaskHeader& task) noexcept = 0;
  /// A pointer to this scheduler that keeps it alive, and keeps `run()` from returning.
  virtual std::shared_ptr<Scheduler> lease() = 0;
  /// Null for the process's.
  virtual std::shared_ptr<BlockingQueue> blocking_queue() noexcept = 0;
  /// How many tasks can run at the same instant.
  virtual std::size_t parallelism() const noexcept = 0;
  /// Throws `UsageError` if it cannot be used from this process.
  virtual void check_usable() const {}
  /// For a thread of the library that is inside `exit()`. False if no thread is left to run tasks.
  virtual bool runs_during_exit() const noexcept { return true; }

  bool has_limit() const noexcept { return max_tasks_ != unlimited; }
  /// Takes one of the `max_tasks` places, or fails. Only with a limit.
  bool admit() noexcept;
  void dismiss() noexcept { --admitted_; }

  /// Each registry numbers its own tasks, so ids need no shared counter.
  std::uint64_t task_id(std::size_t registry, std::uint32_t serial) const noexcept {
    return std::uint64_t{serial} * registry_count_ + registry + 1;
  }

  const std::shared_ptr<const ExceptionHandler>& handler() const noexcept { return handler_; }
  /// The handler for work that a task has left behind, which may end after the scheduler. It filters as `report` does.
  const std::shared_ptr<const ExceptionHandler>& late_handler() const noexcept { return late_handler_; }
  /// True for a `Cancelled` that a shutdown brings to tasks that await others. It is no failure, and is not reported.
  bool comes_from_shutdown(const std::exception_ptr& exception) const noexcept;
  /// Calls the handler, unless the exception comes from a shutdown.
  void report(const UnhandledException& unhandled) const noexcept;

 protected:
  Scheduler(std::size_t max_tasks, std::size_t registry_count, ExceptionHandler handler);
  ~Scheduler() = default;

  /// For a task that is started when nothing is left to run it.
  void drain_on_this_thread(TaskHeader& task) noexcept;

  /// For a shutdown, before it cancels the first task. False if that has begun already.
  bool begin_cancelling() noexcept;
  bool is_cancelling() const noexcept { return cancelling_; }

 private:
  std::size_t max_tasks_;
  std::size_t registry_count_;
  std::atomic<bool> cancelling_ = false;
  std::shared_ptr<const ExceptionHandler> handler_;
  std::shared_ptr<std::atomic<bool>> late_cancelling_;  ///< A copy of the flag, for the late handler.
  std::shared_ptr<const ExceptionHandler> late_handler_;
  alignas(cache_line) std::atomic<std::size_t> admitted_ = 0;
};

/// The scheduler of the running task. Outside one it throws `UsageError`, naming `call`.
Scheduler& current_scheduler(const char* call);

}  // namespace rouse::detail
