// How `retry` and `ConnectionPool` call their users' async functions.
#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local type.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse::detail {

/// What the future that `fn(args...)` returns gives.
template <class Fn, class... Args>
using AsyncOutput = OutputOf<std::invoke_result_t<Fn&, Args&...>>;

/// `fn(args...)` returns a future that gives a `Result`.
template <class Fn, class... Args>
concept GivesResult = std::same_as<AsyncOutput<Fn, Args...>, Result<typename AsyncOutput<Fn, Args...>::value_type>>;

/// Awaits `fn(args...)`. The future is destroyed before the caller goes on, so it no longer refers to the arguments.
template <class Fn, class... Args>
Task<AsyncOutput<Fn, Args...>> call_and_await(Fn& fn, Args&... args) {
  // The future has a name, because `co_await` would refuse a temporary that was built from a closure.
  auto future = std::invoke(fn, args...);
  co_return co_await future;
}

/// Gives the result of a task, and sets a flag if the task is cancelled. A coroutine cannot otherwise tell that the
/// result that it has awaited came from a drain.
template <class T>
class NoteCancellation {
 public:
  NoteCancellation(Task<T> task, bool& was_cancelled) noexcept
      : future_(std::move(task)), was_cancelled_(was_cancelled) {}

  Poll<T> poll(Context& cx) { return future_.poll(cx); }
  Drain<T> poll_cancel(Context& cx) {
    was_cancelled_ = true;
    return future_.poll_cancel(cx);
  }

  void describe(Inspector& inspector) const { future_.describe(inspector); }
  auto undrained_part() noexcept { return future_.undrained_part(); }

 private:
  Task<T> future_;
  bool& was_cancelled_;
};

}  // namespace rouse::detail

#pragma GCC diagnostic pop
