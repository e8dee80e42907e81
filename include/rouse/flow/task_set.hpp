#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include <rouse/detail/flow/task_set_state.hpp>
#include <rouse/flow/cancel_handle.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse {

/// A set of tasks whose results are taken in the order in which the tasks finish. The tasks must borrow nothing,
/// because the destructor cancels them without waiting. Exceptions that were not taken go to the runtime's exception
/// handler. One task or thread at a time may use a set.
template <class T = void>
class TaskSet {
 public:
  /// The future of `next`.
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Next {
   public:
    explicit Next(TaskSet& set) noexcept : set_(&set) {}

    Poll<std::optional<Value<T>>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      if (set_->empty()) return std::nullopt;
      detail::TaskHeader* task = set_->state_->take_finished(&cx.waker());
      if (!task) return pending;
      return detail::ready_with_some<T>(JoinHandle<T>(*task).claim_result().extract());
    }

    void describe(Inspector& inspector) const { inspector.waits_for("a task of a TaskSet"); }

   private:
    TaskSet* set_;
  };

  /// Makes a set that spawns on the runtime of whichever task calls `spawn`.
  TaskSet() noexcept = default;
  /// Makes a set that spawns on the runtime of `spawner`, and so works outside a task too.
  explicit TaskSet(Spawner spawner) noexcept : spawner_(std::move(spawner)) {}

  TaskSet(TaskSet&&) noexcept = default;
  TaskSet& operator=(TaskSet&& other) noexcept {
    TaskSet old(std::move(other));
    std::swap(state_, old.state_);
    std::swap(spawner_, old.spawner_);
    return *this;
  }
  ~TaskSet() {
    if (state_) state_->abandon();
  }

  /// Starts a task in the set.
  ///
  /// Errors: as for `rouse::spawn`. A set that has a `Spawner` works outside a task too.
  template <Work W>
    requires std::same_as<WorkOutput<W>, T>
  void spawn(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) {
    start(std::forward<W>(work), options, site);
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn(detail::NotWork, const SpawnOptions& = {});

  /// Like `spawn`, and returns a handle that cancels this task alone.
  ///
  /// Errors: as for `spawn`.
  template <Work W>
    requires std::same_as<WorkOutput<W>, T>
  CancelHandle spawn_with_handle(W&& work, const SpawnOptions& options = {}, const detail::SpawnSite<W>& site = {}) {
    return CancelHandle(start(std::forward<W>(work), options, site));
  }
  /// Not for users. Refuses an argument that is not a future.
  void spawn_with_handle(detail::NotWork, const SpawnOptions& = {});

  /// Waits for the next result, or gives `std::nullopt` if the set is empty.
  ///
  /// Errors: if the task threw or was cancelled, the future throws as the task's `JoinHandle` would, and the set can
  /// still be used afterwards.
  ///
  /// Cancel safety: no result is lost, and no task is cancelled.
  Next next() noexcept ROUSE_LIFETIMEBOUND { return Next(*this); }

  /// Like `next`, but gives `std::nullopt` instead of waiting. `empty` tells whether any task is left.
  ///
  /// Errors: throws as the future of `next` does.
  std::optional<Value<T>> try_next() {
    detail::TaskHeader* task = empty() ? nullptr : state_->take_finished(nullptr);
    if (!task) return std::nullopt;
    return std::optional<Value<T>>(std::in_place, JoinHandle<T>(*task).claim_result().extract());
  }

  /// Cancels the tasks that are in the set now. `next` still reports each of them.
  void cancel() noexcept {
    if (state_) state_->cancel_children();
  }

  /// The number of tasks whose results have not been taken.
  std::size_t size() const noexcept { return state_ ? state_->size : 0; }
  /// True if `size` is 0.
  bool empty() const noexcept { return size() == 0; }

 private:
  /// The task that is returned stays alive until the owner takes its result.
  template <class W>
  detail::TaskHeader& start(W&& work, const SpawnOptions& options, const detail::SpawnSite<W>& site) {
    detail::Admission admission(spawner_ ? spawner_->scheduler() : detail::current_scheduler("TaskSet::spawn()"));
    if (!state_) state_ = std::make_shared<detail::TaskSetState>();
    auto child = state_->make_child();
    site.warn_of_temporary_lambda(work);
    using Cell = detail::TaskCell<detail::FutureOf<W>>;
    detail::TaskHeader& task = admission.make_task<Cell>(options, site.place(), std::forward<W>(work));
    state_->start(std::move(child), task);
    return task;
  }

  std::shared_ptr<detail::TaskSetState> state_;
  std::optional<Spawner> spawner_;
};

}  // namespace rouse
