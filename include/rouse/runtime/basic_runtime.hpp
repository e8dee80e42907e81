#pragma once

#include <memory>
#include <utility>

#include <rouse/runtime/metrics.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/runtime/trace.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
class RuntimeState;
}
struct Dump;

/// What `Runtime` and `LocalRuntime` have in common. Any thread may call these members, and several threads at once. In
/// a simulation, and in the child of a `fork()`, all but `metrics` and `default_group` throw `UsageError`.
class BasicRuntime {
 public:
  BasicRuntime(const BasicRuntime&) = delete;
  BasicRuntime& operator=(const BasicRuntime&) = delete;

  /// As `rouse::spawn`, from any thread.
  ///
  /// Errors: throws `std::system_error` with `Errc::too_many_tasks` at `max_tasks`, and `UsageError` for a group of
  /// another runtime.
  ///
  /// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
  /// the task.
  template <Work W>
  detail::HandleFor<W> spawn(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) {
    return detail::Admission(scheduler()).spawn(std::forward<W>(work), options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn(detail::NotWork, const SpawnOptions& = {});

  /// As `rouse::try_spawn`, from any thread.
  ///
  /// Errors: `Errc::too_many_tasks` at `max_tasks`. Throws `UsageError` for a group of another runtime.
  ///
  /// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
  /// the task.
  template <Work W>
  Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options = {},
                                              const detail::SpawnSite<W>& site = {}) {
    return detail::Admission(scheduler()).try_spawn(std::forward<W>(work), options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void try_spawn(detail::NotWork, const SpawnOptions& = {});

  /// A `Spawner` for this runtime, which other threads and tasks may keep.
  Spawner spawner();

  /// Makes a scheduling group, which lasts as long as the runtime.
  ///
  /// Errors: throws `UsageError` for shares of 0, and if the runtime has `GroupOptions::most_groups` already.
  Group group(const GroupOptions& options);
  /// The group that a task is in unless it is given another or inherits one. It starts with 1000 shares.
  Group default_group();

  /// Waits up to `patience` for every task to end, and returns true if all did. It cancels the tasks that are left, and
  /// does not wait for their drains. Tasks that are spawned later are cancelled too, unless shielded code spawns them.
  /// The thread of a `LocalRuntime` runs the tasks while it waits here.
  ///
  /// Errors: throws `UsageError` inside a task.
  bool shutdown(Duration patience);
  bool shutdown(Deadline deadline);

  /// A snapshot that is cheap to take.
  Metrics metrics() const;
  /// Every live task, with its async stack. The workers go on meanwhile, and may all be stuck.
  Dump dump() const;

  /// Begins to record polls, wakes, steals and parks. If tracing was on already, the trace starts afresh.
  void start_tracing();
  /// Ends the recording and returns the trace.
  ///
  /// Errors: throws `UsageError` if tracing is off.
  Trace stop_tracing();

 protected:
  /// Starts the threads that `state` needs.
  explicit BasicRuntime(std::shared_ptr<detail::RuntimeState> state);
  ~BasicRuntime();

  detail::RuntimeState& state() const noexcept { return *state_; }
  /// Throws `UsageError` if the runtime cannot be used from here.
  detail::Scheduler& scheduler() const;

 private:
  std::shared_ptr<detail::RuntimeState> state_;
};

}  // namespace rouse
