#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <source_location>
#include <utility>

#include <rouse/detail/coro/awaiting.hpp>

namespace rouse::detail {

/// Holds the outcome of a `Task`. This class is separate because a promise may not have both `return_value` and
/// `return_void`.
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
  // The constructor keeps the promise from being an aggregate, which the coroutine's arguments could initialise.
  TaskPromise() noexcept {}  // NOLINT(modernize-use-equals-default)

  Task<T> get_return_object(std::source_location function = std::source_location::current()) {
    this->begin(std::coroutine_handle<TaskPromise>::from_promise(*this), function);
    return Task<T>(*this);
  }

  void unhandled_exception() noexcept { this->outcome.set_exception(std::current_exception()); }

  static std::exception_ptr take_exception(Frame& self) noexcept {
    return static_cast<TaskPromise&>(self).outcome.take_exception();
  }

  /// For a coroutine that has finished, returns `wrap(result)` or throws the coroutine's exception. Either way, the
  /// frame is destroyed.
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

/// Awaits a `Task` by appending its frames to the awaiting coroutine's chain, so that the nesting uses no stack.
template <class T>
class ChildAwaiter {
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

}  // namespace rouse::detail
