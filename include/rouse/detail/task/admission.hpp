// What every way of spawning has in common. An `Admission` belongs to the thread that spawns.
#pragma once

#include <concepts>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/spawn_site.hpp>
#include <rouse/detail/task/task_cell.hpp>
#include <rouse/runtime/join_handle.hpp>
#include <rouse/runtime/spawn_options.hpp>

namespace rouse::detail {

/// `JoinHandle<T>`, or a class derived from it; see `closure_guard.hpp`.
template <Work W>
using HandleFor =
    std::conditional_t<is_miscompiled_work<W>, Miscompiled<JoinHandle<WorkOutput<W>>>, JoinHandle<WorkOutput<W>>>;

/// The right to add one task under the limit of `max_tasks`. The destructor gives it back, unless a task has taken it.
class Admission {
 public:
  explicit Admission(Scheduler& scheduler) noexcept
      : scheduler_(scheduler), held_(scheduler.has_limit() && scheduler.admit()) {}
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;
  ~Admission() {
    if (held_) scheduler_.release_admission();
  }

  bool is_refused() const noexcept { return !held_ && scheduler_.has_limit(); }

  /// Builds a task that has not been started yet.
  template <class Cell, class... Args>
  Cell& make_task(const SpawnOptions& options, std::source_location place, Args&&... args) {
    if (is_refused()) [[unlikely]]
      throw_system_error(Errc::too_many_tasks);
    if (options.group.state()) [[unlikely]]
      scheduler_.check_group(*options.group.state());
    OwnedExtras named(options.name);
    auto* task = new Cell(scheduler_, place, std::forward<Args>(args)...);
    if (named) [[unlikely]]
      task->set_name(std::move(named));
    if (options.group.state()) [[unlikely]]
      task->choose_group(index_of(*options.group.state()));
    task->holds_admission = std::exchange(held_, false);
    return *task;
  }

  template <Work W>
  JoinHandle<WorkOutput<W>> spawn(W&& work, const SpawnOptions& options, const SpawnSite<W>& site) {
    static_assert(std::constructible_from<std::decay_t<W>, W>,
                  "spawn takes the future with it: pass std::move(future)");
    [[maybe_unused]] const bool has_temporary_lambda = site.has_temporary_lambda(work);
    TaskHeader& task = make_task<TaskCell<FutureOf<W>>>(options, site.place(), std::forward<W>(work));
    if constexpr (std::same_as<SpawnSite<W>, TaskSite>) {
      if (has_temporary_lambda) site.watch(task);
    }
    scheduler_.start(task);
    return JoinHandle<WorkOutput<W>>(task);
  }

  template <Work W>
  Result<JoinHandle<WorkOutput<W>>> try_spawn(W&& work, const SpawnOptions& options, const SpawnSite<W>& site) {
    if (is_refused()) return Errc::too_many_tasks;
    return spawn(std::forward<W>(work), options, site);
  }

 private:
  Scheduler& scheduler_;
  bool held_;
};

}  // namespace rouse::detail
