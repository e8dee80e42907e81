#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <source_location>
#include <utility>

#include <rouse/detail/coro/awaiting.hpp>

namespace rouse {
namespace detail {

template <class T>
class Returns : public AwaitingFrame {
 public:
  template <std::convertible_to<T> U = T>
  void return_value(U&& value) {
    outcome.set_value(std::forward<U>(value));
  }
  Outcome<T> outcome;
};

template <>
class Returns<void> : public AwaitingFrame {
 public:
  void return_void() noexcept { outcome.set_value(); }
  Outcome<void> outcome;
};

template <class T>
class TaskPromise final : public Returns<T> {
 public:
  // Not an aggregate, or the coroutine's arguments could be used to initialise it.
  TaskPromise() noexcept {}  // NOLINT(modernize-use-equals-default)

  Task<T> get_return_object(std::source_location function = std::source_location::current()) {
    this->begin(std::coroutine_handle<TaskPromise>::from_promise(*this), function);
    return Task<T>(*this);
  }

  void unhandled_exception() noexcept { this->outcome.set_exception(std::current_exception()); }

  /// Returns what `wrap` makes of the result of a finished coroutine, and destroys its frame.
  template <class Wrap>
  auto finish(Wrap wrap) {
    const DestroyOnExit guard{*this};
    if (this->outcome.is_empty()) [[unlikely]]
      throw_usage_error("a Task<T> ran off its end without co_return");
    return wrap(this->outcome.extract());
  }

 private:
  struct DestroyOnExit {
    TaskPromise& promise;
    ~DestroyOnExit() { promise.destroy(); }
  };
};

}  // namespace detail

/// A coroutine that is a future, and can `co_await` any future. It does nothing until it is polled, and gives its
/// result or exception once.
///
/// Cancel safety: it drains what it waits on, then destroys its frames, innermost first, and loses what it had already
/// consumed. If that drain gives a result, it resumes with it and is cancelled at its next `co_await`.
template <class T>
class [[nodiscard("a Task does nothing until it is awaited or spawned")]] Task {
  static_assert(!std::is_reference_v<T>, "a Task cannot return a reference: use a pointer or std::reference_wrapper");

 public:
  using promise_type = detail::TaskPromise<T>;

  /// An empty task, to be assigned to.
  Task() noexcept = default;
  Task(Task&& other) noexcept : root_(std::exchange(other.root_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    Task old(std::move(other));
    std::swap(root_, old.root_);
    return *this;
  }
  ~Task() {
    if (root_) root_->destroy_chain();
  }

  Poll<T> poll(Context& cx) {
    if (!root().run(cx)) return pending;
    return detach().finish([](Value<T>&& value) { return detail::ready_with<T>(std::move(value)); });
  }

  Drain<T> poll_cancel(Context& cx) {
    if (!root_) return std::nullopt;
    std::exception_ptr stray;
    if (!root_->drain(cx, stray)) return pending;
    if (root_->has_result()) {
      return detach().finish([](Value<T>&& value) { return detail::ready_with_some<T>(std::move(value)); });
    }
    detach().destroy_chain();
    if (stray) std::rethrow_exception(stray);
    return std::nullopt;
  }

  void describe(Inspector& inspector) const {
    if (root_) root_->describe(inspector);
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

  promise_type* root_ = nullptr;
};

template <class T>
class detail::ChildAwaiter {
 public:
  explicit ChildAwaiter(Task<T>& task) : task_(task), child_(task.root()) {}

  bool await_ready() noexcept { return false; }
  template <class Promise>
  void await_suspend(std::coroutine_handle<Promise> handle) noexcept {
    handle.promise().stop_at(task_.detach());
  }
  T await_resume() {
    return child_.finish([](Value<T>&& value) { return static_cast<T>(std::move(value)); });
  }

 private:
  Task<T>& task_;
  TaskPromise<T>& child_;
};

}  // namespace rouse
