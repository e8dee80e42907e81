#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/outcome.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/unhandled.hpp>

namespace rouse {

template <class T>
class TaskSet;

namespace detail {

template <class Fn>
class DoneCallback final : public DoneListener {
 public:
  DoneCallback(const TaskHeader& task, Fn fn) : task_(task), fn_(std::move(fn)) {}

  void task_done() noexcept override {
    const std::unique_ptr<DoneCallback> self(this);
    try {
      std::invoke(fn_);
    } catch (...) {
      report_for(&task_, std::current_exception());
    }
  }

 private:
  const TaskHeader& task_;
  Fn fn_;
};

}  // namespace detail

/// A future of a spawned task's result. It rethrows the task's exception, and throws `Cancelled` if the task was
/// cancelled. Dropping it lets the task run on, and an exception then goes to the runtime's handler.
///
/// `cancel` and `is_finished` may be called from any thread at any time; the rest from one thread at a time.
///
/// Cancel safety: draining it cancels the task and waits until that is destroyed. To stop waiting and leave the task
/// alone, wait on `rouse::borrow(handle)`.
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

  /// False if it is empty.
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
    if (!task_->join(cx.waker())) return pending;
    return claim_outcome().take_drained();
  }

  /// A request: the task is drained at its next wait, and may yet finish first.
  void cancel() const { task().cancel(); }

  /// True once the task's future is destroyed and its outcome can be taken.
  bool is_finished() const { return task().state.is_complete(); }

  /// The result of a finished task, as awaiting it would give, for code that cannot await. Throws `UsageError` if it
  /// has not finished.
  T take() {
    if (!is_finished()) detail::throw_usage_error("take() on a task that has not finished: await its JoinHandle");
    return static_cast<T>(claim_result().take());
  }

  /// Calls `fn()` once when the task has finished, whatever its outcome, even if the handle is dropped first. That is
  /// on a worker, so it must not block, or here and now if the task has finished already.
  template <class Fn>
    requires std::invocable<std::decay_t<Fn>&>
  void on_done(Fn&& fn) {
    detail::TaskHeader& watched = task();
    watched.add_listener(*new detail::DoneCallback<std::decay_t<Fn>>(watched, std::forward<Fn>(fn)));
  }

  void describe(Inspector& inspector) const { inspector.waits_for("another task"); }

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
