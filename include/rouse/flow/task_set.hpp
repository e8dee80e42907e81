#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <source_location>
#include <utility>

#include <rouse/detail/flow/child_set.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse {
namespace detail {

class TaskSetState final : public ChildSet, public std::enable_shared_from_this<TaskSetState> {
 public:
  std::unique_ptr<Child> make_child();
  void start(std::unique_ptr<Child> child, TaskHeader& task) noexcept;
  /// The handle of the task that finished first. If it is null, `waker` will be called when there is one.
  TaskHeader* take_finished(const Waker& waker) noexcept;
  /// For when the set is gone.
  void abandon() noexcept;

  std::size_t size = 0;  ///< Only the set's owner touches it.

 private:
  void child_done(Child& child) noexcept override;

  List<Child> finished_;
  Waker owner_;
  bool abandoned_ = false;
};

}  // namespace detail

/// Tasks whose results are taken in the order in which they finish. They must borrow nothing: the destructor cancels
/// them without waiting, and sends exceptions that were not taken to the handler. One task or thread uses it at a time.
template <class T = void>
class TaskSet {
 public:
  class [[nodiscard("a future does nothing until it is awaited or spawned")]] Next {
   public:
    explicit Next(TaskSet& set) noexcept : set_(&set) {}

    Poll<std::optional<Value<T>>> poll(Context& cx) {
      if (!cx.spend_budget()) return pending;
      if (set_->empty()) return std::nullopt;
      detail::TaskHeader* task = set_->state_->take_finished(cx.waker());
      if (!task) return pending;
      return detail::ready_with_some<T>(JoinHandle<T>(*task).claim_result().extract());
    }

    void describe(Inspector& inspector) const { inspector.waits_for("a task of a TaskSet"); }

   private:
    TaskSet* set_;
  };

  /// Spawns on the runtime of whichever task calls `spawn`.
  TaskSet() noexcept = default;
  /// Spawns on that spawner's runtime, and so works outside a task too.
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

  /// Throws as `rouse::spawn` does.
  template <Work W>
    requires std::same_as<WorkOutput<W>, T>
  void spawn(W&& work, const SpawnOptions& options = {}, std::source_location place = std::source_location::current()) {
    detail::Admission admission(spawner_ ? spawner_->scheduler() : detail::current_scheduler("TaskSet::spawn()"));
    if (!state_) state_ = std::make_shared<detail::TaskSetState>();
    auto child = state_->make_child();
    using Cell = detail::TaskCell<detail::FutureOf<W>>;
    detail::TaskHeader& task = admission.make_task<Cell>(options, place, std::forward<W>(work));
    state_->start(std::move(child), task);
  }

  /// The next result, or nothing if the set is empty. It throws as that task's `JoinHandle` would, and the set can be
  /// used again afterwards.
  ///
  /// Cancel safety: no result is lost, and no task is cancelled.
  Next next() noexcept { return Next(*this); }

  /// Cancels the tasks that are in the set now. Each still comes out of `next`.
  void cancel() noexcept {
    if (state_) state_->cancel_children();
  }

  /// The tasks whose results have not been taken.
  std::size_t size() const noexcept { return state_ ? state_->size : 0; }
  bool empty() const noexcept { return size() == 0; }

 private:
  std::shared_ptr<detail::TaskSetState> state_;
  std::optional<Spawner> spawner_;
};

}  // namespace rouse
