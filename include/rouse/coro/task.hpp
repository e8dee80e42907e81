#pragma once

#include <exception>
#include <source_location>
#include <utility>

#include <rouse/detail/coro/task_promise.hpp>

namespace rouse {

/// A coroutine that is a future, and can `co_await` any future. A task does nothing until it is polled. Awaiting the
/// task gives the value of its `co_return`, and can be done only once.
///
/// Errors: the task throws its coroutine's exception. A second await throws `UsageError`.
///
/// Cancel safety: the task drains the future that it is waiting for, and then destroys its frames, innermost first.
/// Whatever the task had already consumed is lost. If the drain gives a result, the task resumes with that result and
/// is cancelled at its next `co_await`. If the task is destroyed or assigned to while it waits inside a `scope`, a
/// `shield` or the like, that call blocks until the task has been drained.
///
/// Needs draining: only if the future that it is waiting for does.
template <class T = void>
class [[nodiscard("a Task does nothing until it is awaited or spawned")]] Task {
  static_assert(!std::is_reference_v<T>, "a Task cannot return a reference: use a pointer or std::reference_wrapper");

 public:
  using promise_type = detail::TaskPromise<T>;

  /// Makes an empty task, which can be assigned to.
  Task() noexcept = default;
  Task(Task&& other) noexcept : root_(std::exchange(other.root_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    Task old(std::move(other));
    std::swap(root_, old.root_);
    return *this;
  }
  ~Task() {
    if (root_) root_->drop(promise_type::take_exception);
  }

  Poll<T> poll(Context& cx) {
    if (root().is_unstarted()) {
      detail::CallOutcome<T> result;
      if (call(cx, result)) return detail::ready_with<T>(result.extract());
      if (!root_->run_after_call(cx)) return pending;
    } else if (!root_->run(cx)) {
      return pending;
    }
    return finish();
  }

  Drain<T> poll_cancel(Context& cx) {
    if (!root_) return std::nullopt;
    std::exception_ptr undelivered;
    if (!root_->drain(cx, undelivered)) return pending;
    if (root_->has_result()) {
      return detach().finish([](Value<T>&& value) { return detail::ready_with_some<T>(std::move(value)); });
    }
    detach().destroy_chain();
    if (undelivered) std::rethrow_exception(undelivered);
    return std::nullopt;
  }

  void describe(Inspector& inspector) const {
    if (root_) root_->describe(inspector);
  }

  /// Not for users.
  detail::Undrained undrained_part() noexcept { return root_ ? root_->undrained_part() : detail::Undrained(); }

  /// Not for users. Returns the coroutine's place if it is a lambda with captures, and otherwise null.
  const std::source_location* lambda_with_captures() const noexcept {
    return root_ ? root_->lambda_with_captures() : nullptr;
  }

  /// Not for users. Does `result.poll(*this, cx)`, in less code and time if this is the first poll.
  [[gnu::always_inline]] bool poll_into(Context& cx, detail::CallOutcome<T>& result) noexcept {
    if (root_ == nullptr || !root_->is_unstarted()) [[unlikely]]
      return poll_slowly(cx, result, false);
    if (call(cx, result)) [[likely]]
      return true;
    return poll_slowly(cx, result, true);
  }

 private:
  friend promise_type;
  friend class detail::ChildAwaiter<T>;

  explicit Task(promise_type& root) noexcept : root_(&root) {}

  promise_type& root() const {
    if (!root_) [[unlikely]]
      detail::throw_usage_error("this Task has already finished, or was moved from: a Task can be awaited only once");
    return *root_;
  }

  promise_type& detach() noexcept { return *std::exchange(root_, nullptr); }

  /// Calls the unstarted coroutine. Returns true if it has ended, with its outcome in `result`. The task is empty
  /// during the call, because a parameter of the coroutine may own the task, and so destroy it as the frame is freed.
  [[gnu::always_inline]] bool call(Context& cx, detail::CallOutcome<T>& result) noexcept {
    promise_type& root = detach();
    root.call(cx, result);
    if (result.has_ended) return true;
    result.clear();
    root_ = &root;
    return false;
  }

  Poll<T> finish() {
    return detach().finish([](Value<T>&& value) { return detail::ready_with<T>(std::move(value)); });
  }

  [[gnu::noinline]] bool poll_slowly(Context& cx, detail::Outcome<T>& result, bool was_called) noexcept {
    try {
      if (!(was_called ? root_->run_after_call(cx) : root().run(cx))) return false;
      detach().finish([&](Value<T>&& value) { result.set_value(std::move(value)); });
    } catch (...) {
      result.set_exception(std::current_exception());
    }
    return true;
  }

  promise_type* root_ = nullptr;
};

}  // namespace rouse
