#pragma once

#include <memory>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/task/admission.hpp>
#include <rouse/runtime/join_handle.hpp>
#include <rouse/runtime/spawn_options.hpp>

namespace rouse {

/// Starts `work` as a task of the current runtime, and returns a `JoinHandle` for its result.
///
/// Errors: throws `std::system_error` with `Errc::too_many_tasks` at the runtime's `max_tasks`. Throws `UsageError`
/// outside a task, and for a group of another runtime.
///
/// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
/// the task.
template <Work W>
detail::HandleFor<W> spawn(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) {
  return detail::Admission(detail::current_scheduler("rouse::spawn()")).spawn(std::forward<W>(work), options, site);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void spawn(detail::NotWork, const SpawnOptions& = {});

/// As `spawn`, but returns `Errc::too_many_tasks` instead of throwing it. Work that is refused is not moved from.
///
/// Errors: `Errc::too_many_tasks` at the runtime's `max_tasks`. Throws `UsageError` as `spawn` does.
///
/// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
/// the task.
template <Work W>
Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options = {},
                                            const detail::SpawnSite<W>& site = {}) {
  return detail::Admission(detail::current_scheduler("rouse::try_spawn()"))
      .try_spawn(std::forward<W>(work), options, site);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void try_spawn(detail::NotWork, const SpawnOptions& = {});

/// Spawns on one runtime, from any thread. While any spawner lives, that runtime's `run()` does not return. A spawner
/// may outlive the runtime, and the tasks that it spawns then are cancelled at once.
class Spawner {
 public:
  /// An empty spawner, to be assigned to.
  Spawner() noexcept = default;
  /// Not for users.
  explicit Spawner(std::shared_ptr<detail::Scheduler> lease) noexcept : lease_(std::move(lease)) {}

  /// As `rouse::spawn`, from any thread.
  ///
  /// Errors: throws `std::system_error` with `Errc::too_many_tasks` at `max_tasks`, and `UsageError` for a group of
  /// another runtime.
  ///
  /// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
  /// the task.
  template <Work W>
  detail::HandleFor<W> spawn(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) const {
    return detail::Admission(scheduler()).spawn(std::forward<W>(work), options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn(detail::NotWork, const SpawnOptions& = {}) const;

  /// As `rouse::try_spawn`, from any thread.
  ///
  /// Errors: `Errc::too_many_tasks` at `max_tasks`. Throws `UsageError` for a group of another runtime.
  ///
  /// Cancel safety: the task runs whether or not its handle is awaited. Cancelling a wait for the `JoinHandle` cancels
  /// the task.
  template <Work W>
  Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options = {},
                                              const detail::SpawnSite<W>& site = {}) const {
    return detail::Admission(scheduler()).try_spawn(std::forward<W>(work), options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void try_spawn(detail::NotWork, const SpawnOptions& = {}) const;

  /// As `Runtime::group`. In a simulation, `current_spawner().group(...)` is the way to make a group.
  Group group(const GroupOptions& options) const;
  /// As `Runtime::default_group`.
  Group default_group() const;

  /// Not for users.
  detail::Scheduler& scheduler() const;

 private:
  std::shared_ptr<detail::Scheduler> lease_;
};

/// A spawner for the current task's runtime.
///
/// Errors: throws `UsageError` outside a task.
Spawner current_spawner();

/// True on a worker of any runtime, and in a simulation's tasks.
bool on_worker() noexcept;

}  // namespace rouse
