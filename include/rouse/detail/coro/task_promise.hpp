#pragma once

#include <concepts>
#include <coroutine>
#include <exception>
#include <source_location>
#include <type_traits>
#include <utility>

#include <rouse/detail/coro/awaiting.hpp>
#include <rouse/detail/coro/closure_type.hpp>

namespace rouse::detail {

/// The caller's variable, in which a `Task` that ends in its call leaves its outcome.
template <class T>
struct CallOutcome : Outcome<T> {
  /// A value alone does not prove the end. A destructor may throw after `co_return`, and the coroutine may catch that.
  bool has_ended = false;
};

/// Holds the outcome of a `Task`, unless the task ends in its call.
template <class T>
class OutcomeFrame : public AwaitingFrame {
 public:
  Outcome<T> outcome;

 protected:
  ~OutcomeFrame() = default;

  CallOutcome<T>& call_outcome() noexcept { return *static_cast<CallOutcome<T>*>(outcome_of_call()); }

  /// Empties and returns the place for the outcome of a coroutine that ends now.
  Outcome<T>& destination() noexcept {
    Outcome<T>& place = is_in_call() ? call_outcome() : outcome;
    place.clear();
    return place;
  }
};

/// This class is separate because a promise may not have both `return_value` and `return_void`.
template <class T>
class Returns : public OutcomeFrame<T> {
 public:
  template <std::convertible_to<T> U = T>
  void return_value(U&& value) {
    this->destination().set_value(std::forward<U>(value));
  }
};

template <>
class Returns<void> : public OutcomeFrame<void> {
 public:
  void return_void() noexcept { destination().set_value(); }
};

/// The awaiter at the end of a `Task`. A coroutine that does not suspend there frees its own frame.
struct FinalAwaiter {
  bool await_ready() const noexcept { return frees_frame; }
  void await_suspend(std::coroutine_handle<>) const noexcept {}
  void await_resume() const noexcept {}

  bool frees_frame;
};

template <class T>
class TaskPromise : public Returns<T> {
 public:
  // The constructor keeps the promise from being an aggregate, which the coroutine's arguments could initialise.
  TaskPromise() noexcept {}  // NOLINT(modernize-use-equals-default)

  Task<T> get_return_object(std::source_location function = std::source_location::current()) {
    this->begin(std::coroutine_handle<TaskPromise>::from_promise(*this), function);
    return Task<T>(*this);
  }

  FinalAwaiter final_suspend() noexcept {
    // A coroutine that has thrown or has run off its end suspends, so that `finish` can throw.
    if (this->is_in_call() && !this->call_outcome().is_empty()) {
      this->call_outcome().has_ended = true;
      return {.frees_frame = true};
    }
    this->stop_with_result();
    return {.frees_frame = false};
  }

  /// An exception always stays in the frame, which `finish` destroys as it throws. The destructors of the coroutine's
  /// parameters then see the exception in `std::uncaught_exceptions`, as those of a plain function do.
  void unhandled_exception() noexcept {
    if (this->is_in_call()) this->call_outcome().clear();
    this->outcome.set_exception(std::current_exception());
  }

  /// Runs an unstarted root until it ends or first suspends. If it ends, its frame is gone.
  [[gnu::always_inline]] void call(Context& context, CallOutcome<T>& result) noexcept {
    this->begin_call(context, &result);
    std::coroutine_handle<TaskPromise>::from_promise(*this).resume();
  }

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
    if constexpr (HasGuard<T>) recipient_.frame = &handle.promise();
    handle.promise().stop_at(task_.detach());
  }
  T await_resume() {
    if constexpr (HasGuard<T>) {
      return recipient_.receive([this] { return child_.finish([](T&& value) { return std::move(value); }); });
    } else {
      return child_.finish([](Value<T>&& value) { return static_cast<T>(std::move(value)); });
    }
  }

 private:
  Task<T>& task_;
  TaskPromise<T>& child_;
  [[no_unique_address]] GuardRecipient<T> recipient_;
};

/// The promise of a coroutine lambda. `coroutine_traits` sees the closure before its captures are known, but the body
/// of this constructor is compiled later. The class adds no data, so a frame is laid out as it is for a `TaskPromise`.
///
/// The constructor must not take the closure as an argument. If a lambda is called through a function pointer, g++
/// would bind that reference to a null pointer, which UBSan reports.
template <class T, class Lambda>
struct LambdaPromise final : TaskPromise<T> {
  LambdaPromise() noexcept {
    if constexpr (!std::is_empty_v<Lambda>) this->note_captures();
  }
};

}  // namespace rouse::detail

template <class T, rouse::detail::Closure Lambda, class... Parameters>
struct std::coroutine_traits<rouse::Task<T>, Lambda&, Parameters...> {
  using promise_type = rouse::detail::LambdaPromise<T, Lambda>;
};
