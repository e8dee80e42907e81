#pragma once

#include <concepts>
#include <memory>
#include <source_location>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_cell.hpp>
#include <rouse/runtime/join_handle.hpp>

namespace rouse {

struct SpawnOptions {
  std::string_view name = {};  ///< For reports about the task. It is copied.
};

namespace detail {

/// `JoinHandle<T>`, or a class derived from it; see `closure_guard.hpp`.
template <Work W>
using HandleFor = MiscompiledIf<JoinHandle<WorkOutput<W>>, is_miscompiled_work<W>>;

/// One of the `max_tasks` places, which goes back unless a task takes it.
class Admission {
 public:
  explicit Admission(Scheduler& scheduler) noexcept
      : scheduler_(scheduler), held_(scheduler.has_limit() && scheduler.admit()) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() {
    if (held_) scheduler_.dismiss();
  }

  bool is_refused() const noexcept { return !held_ && scheduler_.has_limit(); }

  /// Builds a task that has not been started yet.
  template <class Cell, class... Args>
  Cell& make_task(const SpawnOptions& options, std::source_location place, Args&&... args) {
    if (is_refused()) [[unlikely]]
      throw_system_error(Errc::too_many_tasks);
    TaskName name(options.name);
    auto* task = new Cell(scheduler_, place, std::forward<Args>(args)...);
    task->set_name(std::move(name));
    task->counted = std::exchange(held_, false);
    return *task;
  }

  template <Work W>
  JoinHandle<WorkOutput<W>> spawn(W&& work, const SpawnOptions& options, std::source_location place) {
    static_assert(std::constructible_from<std::decay_t<W>, W>,
                  "spawn takes the future with it: pass std::move(future)");
    TaskHeader& task = make_task<TaskCell<FutureOf<W>>>(options, place, std::forward<W>(work));
    scheduler_.start(task);
    return JoinHandle<WorkOutput<W>>(task);
  }

  template <Work W>
  Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options, std::source_location place) {
    if (is_refused()) return Errc::too_many_tasks;
    return spawn(std::forward<W>(work), options, place);
  }

 private:
  Scheduler& scheduler_;
  bool held_;
};

}  // namespace detail

/// Starts `work` as a task of the current runtime. Throws `UsageError` outside a task, and `std::system_error` with
/// `Errc::too_many_tasks` at the runtime's `max_tasks`.
template <Work W>
detail::HandleFor<W> spawn(W&& work, const SpawnOptions& options = {},
                           std::source_location place = std::source_location::current()) {
  return detail::Admission(detail::current_scheduler("rouse::spawn()")).spawn(std::forward<W>(work), options, place);
}

/// Answers `Errc::too_many_tasks` where `spawn` throws it. Refused work is not moved from.
template <Work W>
Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options = {},
                                            std::source_location place = std::source_location::current()) {
  return detail::Admission(detail::current_scheduler("rouse::try_spawn()"))
      .try_spawn(std::forward<W>(work), options, place);
}

/// Spawns on one runtime, from any thread. While a copy lives, that runtime's `run()` does not return. It may outlive
/// the runtime; what it spawns then is cancelled at once.
class Spawner {
 public:
  /// An empty spawner, to be assigned to.
  Spawner() noexcept = default;
  /// Not for users.
  explicit Spawner(std::shared_ptr<detail::Scheduler> lease) noexcept : lease_(std::move(lease)) {}

  /// As `rouse::spawn`.
  template <Work W>
  detail::HandleFor<W> spawn(W&& work, const SpawnOptions& options = {},
                             std::source_location place = std::source_location::current()) const {
    return detail::Admission(scheduler()).spawn(std::forward<W>(work), options, place);
  }

  /// As `rouse::try_spawn`.
  template <Work W>
  Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options = {},
                                              std::source_location place = std::source_location::current()) const {
    return detail::Admission(scheduler()).try_spawn(std::forward<W>(work), options, place);
  }

  /// Not for users.
  detail::Scheduler& scheduler() const;

 private:
  std::shared_ptr<detail::Scheduler> lease_;
};

/// A spawner for the current task's runtime. Throws `UsageError` outside a task.
Spawner current_spawner();

/// True on a worker of any runtime, and in a simulation's tasks.
bool on_worker() noexcept;

}  // namespace rouse
