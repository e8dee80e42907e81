#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/task/done_callback.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

template <class T>
class TaskSet;

/// A future of a spawned task's result. If the handle is dropped, the task runs on, and its exception goes to the
/// runtime's handler.
///
/// Any thread may call `cancel` and `is_finished` at any time. The other members are for one thread at a time.
///
/// Errors: awaiting the handle rethrows the task's exception, and throws `Cancelled` if the task was cancelled. A
/// second await throws `UsageError`.
///
/// Cancel safety: draining the handle cancels the task, and waits until the task's future is destroyed. To stop waiting
/// and leave the task alone, wait on `rouse::borrow(handle)`.
///
/// Needs draining: no, but a drain cancels the task and waits for it, whereas the destructor lets the task run on.
template <class T = void>
class JoinHandle {
 public:
  /// An empty handle, to be assigned to.
  JoinHandle() noexcept = default;
  /// Not for users.
  explicit JoinHandle(detail::TaskHeader& task) noexcept : task_(&task) {}

  JoinHandle(JoinHandle&& other) noexcept : task_(std::exchange(other.task_, nullptr)) {}
  JoinHandle& operator=(JoinHandle&& other) noexcept {
    JoinHandle old(std::move(other));
    std::swap(task_, old.task_);
    return *this;
  }
  ~JoinHandle() {
    if (task_) task_->drop_handle();
  }

  /// False if the handle is empty.
  explicit operator bool() const noexcept { return task_ != nullptr; }

  Poll<T> poll(Context& cx) {
    if (!is_finished() && !task_->join(cx.waker())) {
      task_->refuse_endless_wait();
      return pending;
    }
    if (!cx.spend_budget()) return pending;
    return detail::ready_with<T>(claim_result().extract());
  }

  Drain<T> poll_cancel(Context& cx) {
    if (!task_ || task_->outcome_taken) return std::nullopt;
    task_->cancel();
    if (!task_->join(cx.waker())) {
      task_->refuse_endless_wait();
      return pending;
    }
    return claim_outcome().take_drained();
  }

  /// Asks the task to stop. The task is drained at its next wait, so it may still finish first.
  void cancel() const { task().cancel(); }

  /// True once the task's future is destroyed and its outcome can be taken.
  bool is_finished() const { return task().state.is_complete(); }

  /// The result of a finished task, as awaiting it would give, for code that cannot await.
  ///
  /// Errors: throws as awaiting the handle does, and throws `UsageError` if the task has not finished.
  T take() {
    if (!is_finished()) detail::throw_usage_error("take() on a task that has not finished: await its JoinHandle");
    return static_cast<T>(claim_result().take());
  }

  /// Calls `fn()` once when the task has finished, whatever its outcome, even if the handle is dropped first. A worker
  /// makes the call, so `fn` must not block. If the task has finished already, `on_done` calls `fn` before it returns.
  template <class Fn>
    requires std::invocable<std::decay_t<Fn>&>
  void on_done(Fn&& fn) {
    detail::TaskHeader& header = task();
    header.add_listener(*new detail::DoneCallback<std::decay_t<Fn>>(header, std::forward<Fn>(fn)));
  }

  void describe(Inspector& inspector) const { inspector.waits_on("another task", {.task = task_}); }

 private:
  friend TaskSet<T>;

  detail::TaskHeader& task() const {
    if (!task_) [[unlikely]]
      detail::throw_usage_error("this JoinHandle is empty: it was moved from, or never had a task");
    return *task_;
  }

  detail::Outcome<T>& claim_outcome() {
    if (std::exchange(task_->outcome_taken, true)) [[unlikely]]
      detail::throw_usage_error("this task has already finished and given its result: it can be awaited only once");
    return *static_cast<detail::Outcome<T>*>(task_->outcome());
  }

  detail::Outcome<T>& claim_result() {
    detail::Outcome<T>& outcome = claim_outcome();
    if (outcome.is_empty()) [[unlikely]]
      throw Cancelled();
    return outcome;
  }

  detail::TaskHeader* task_ = nullptr;
};

}  // namespace rouse
