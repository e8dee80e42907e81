// Any thread may call a scheduler. A runtime's `Shared` and a `Simulation` are the two main kinds. The third, in
// `task/late_scheduler.cpp`, runs a task that is spawned after either of them has closed.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/group.hpp>
#include <rouse/runtime/scheduler.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse::detail {

class BlockingQueue;
class GroupTable;

/// All that a task knows of whatever runs it.
class Scheduler {
 public:
  /// Queues a new task.
  virtual void start(TaskHeader& task) noexcept = 0;
  /// Queues a task that was woken. The caller has changed the task's state from idle to notified.
  virtual void schedule(TaskHeader& task) noexcept = 0;
  /// Wakes a task that looks idle, from a thread that has one of this scheduler's cores. The wake has not reached the
  /// task's state yet, and the scheduler takes over the caller's reference.
  virtual void wake_on_core(TaskHeader& task) noexcept { task.deliver_wake(); }

  /// A pointer that keeps this scheduler alive, and keeps `Runtime::run()` from returning. A `Spawner` holds one.
  virtual std::shared_ptr<Scheduler> lease() = 0;
  /// Where `spawn_blocking` sends a call. Null stands for the pool that the whole process shares.
  virtual std::shared_ptr<BlockingQueue> blocking_queue() noexcept { return nullptr; }
  /// How many tasks can run at the same instant.
  virtual std::size_t parallelism() const noexcept = 0;
  /// Throws `UsageError` if the scheduler cannot be used from here, as in the child of a `fork()`.
  virtual void check_usable() const {}
  /// Tells a thread that is about to wait for a task, and runs none meanwhile, whether any other thread runs them.
  virtual bool runs_on_other_threads() const noexcept { return true; }

  // Scheduling groups.

  GroupTable& groups() const noexcept { return *groups_; }
  Group add_group(const GroupOptions& options);
  /// Throws `UsageError` if the group belongs to another scheduler.
  void check_group(const GroupState& group) const;

  // The limit of `max_tasks`.

  bool has_limit() const noexcept { return max_tasks_ != unlimited; }
  /// Counts one more task, or returns false at the limit. Call this only if there is a limit.
  bool admit() noexcept;
  void release_admission() noexcept { --admitted_->tasks; }

  /// Each registry numbers its own tasks, so ids need no shared counter.
  std::uint64_t task_id(std::size_t registry, std::uint32_t serial) const noexcept {
    return std::uint64_t{serial} * registry_count_ + registry + 1;
  }

  // Shutdown.

  /// True once a shutdown has begun to cancel the tasks.
  bool is_cancelling() const noexcept { return cancelling_.load(); }
  /// True if this scheduler's own tasks may still be draining. The clean-up of a late spawn asks this.
  virtual bool may_have_tasks_left() const noexcept { return false; }
  bool cancels(const TaskHeader& task) const noexcept { return is_cancelling() && !task.exempt_from_shutdown; }

  // Exceptions that nobody awaits.

  const std::shared_ptr<const ExceptionHandler>& handler() const noexcept { return handler_; }
  /// The handler for work that may outlive both its task and the scheduler. Like `report`, it ignores an exception that
  /// comes from a shutdown.
  const std::shared_ptr<const ExceptionHandler>& detached_handler() const noexcept { return detached_handler_; }
  /// True for the `Cancelled` that a task gets when a shutdown cancels a task that it awaits. That is no failure.
  bool comes_from_shutdown(const std::exception_ptr& exception) const noexcept;
  /// Calls the handler, unless the exception comes from a shutdown.
  void report(const UnhandledException& unhandled) const noexcept;

 protected:
  Scheduler(std::size_t max_tasks, std::size_t registry_count, ExceptionHandler handler);
  struct ForLateSpawn {
    const Scheduler& closed;
  };
  /// Makes a scheduler that is cancelling from the start, and shares the groups, the handlers and the limit of a closed
  /// one.
  explicit Scheduler(ForLateSpawn late) noexcept;
  ~Scheduler() = default;

  /// Makes whatever the scheduler needs to queue the tasks of a new group.
  virtual void prepare_group(const GroupState&) {}

  /// Drains a new task on the calling thread, and runs the tasks that it spawns. This is for a task that is spawned
  /// when nothing is left to run it. If the caller is itself such a task, the new task is only queued beside it.
  void drain_on_this_thread(TaskHeader& task) noexcept;

  /// A shutdown calls this before it cancels the first task. Returns false if another has begun already.
  bool begin_cancelling() noexcept;

 private:
  struct alignas(cache_line) Admitted {
    std::atomic<std::size_t> tasks = 0;
  };

  std::size_t max_tasks_;
  std::size_t registry_count_;
  Atomic<bool> cancelling_{false};
  std::shared_ptr<GroupTable> groups_;
  std::shared_ptr<const ExceptionHandler> handler_;
  std::shared_ptr<std::atomic<bool>> cancelling_copy_;  ///< `detached_handler_` reads this copy, and keeps it alive.
  std::shared_ptr<const ExceptionHandler> detached_handler_;
  /// The schedulers of late spawns share this count, and may outlive the scheduler that made it.
  std::shared_ptr<Admitted> admitted_;
};

GroupIndex index_of(const GroupState& group) noexcept;

/// The scheduler of the running task. Outside a task this throws `UsageError`, with `call` in its message.
Scheduler& current_scheduler(const char* call);

}  // namespace rouse::detail
