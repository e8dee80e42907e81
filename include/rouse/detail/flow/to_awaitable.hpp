#pragma once

#include <coroutine>
#include <functional>
#include <memory>
#include <utility>

#include <rouse/runtime/join_handle.hpp>

namespace rouse::detail {

/// Hands a job to the executor of a foreign coroutine.
using Post = std::function<void(std::function<void()>)>;

/// The link between a suspended foreign coroutine and the done callback of the task that it awaits.
class Continuation {
 public:
  /// Returns the done callback. If `post` is empty, the callback resumes the coroutine itself.
  std::function<void()> prepare(Post post);
  /// Returns false if the callback has been called already. Otherwise this object may be gone when the call returns.
  bool suspend(std::coroutine_handle<> coroutine) noexcept;
  /// Makes sure that the coroutine is not resumed, and that `post` is neither running nor called later.
  void withdraw() noexcept;

  explicit operator bool() const noexcept { return state_ != nullptr; }

 private:
  struct State;

  std::shared_ptr<State> state_;
};

template <class T>
class HandleAwaiter {
 public:
  HandleAwaiter(JoinHandle<T> handle, Post post) noexcept : handle_(std::move(handle)), post_(std::move(post)) {}
  HandleAwaiter(HandleAwaiter&&) noexcept = default;
  ~HandleAwaiter() {
    if (!continuation_) return;
    continuation_.withdraw();
    if (!handle_.is_finished()) handle_.cancel();
  }

  bool await_ready() const { return handle_.is_finished(); }
  // A task that finishes meanwhile makes this return false. To resume the coroutine from here would grow the stack.
  bool await_suspend(std::coroutine_handle<> coroutine) {
    handle_.on_done(continuation_.prepare(std::move(post_)));
    return continuation_.suspend(coroutine);
  }
  T await_resume() { return handle_.take(); }

 private:
  JoinHandle<T> handle_;
  Post post_;
  Continuation continuation_;
};

/// The awaitable that `to_awaitable` returns. It is an awaiter too, for libraries that know only those.
template <class T, bool miscompiled>
class [[nodiscard("the task's result is lost unless this is awaited")]] ToAwaitable : public HandleAwaiter<T> {
 public:
  using HandleAwaiter<T>::HandleAwaiter;

  // g++ 12 tries to copy an awaiter that `await_transform` returns by reference, unless it has this operator.
  HandleAwaiter<T> operator co_await() & noexcept { return std::move(*this); }
  HandleAwaiter<T> operator co_await() && noexcept {
    static_assert(!miscompiled,
                  "this g++ destroys a temporary closure twice if it is written inside a co_await expression. "
                  "Name the closure first: auto post = ...; co_await rouse::to_awaitable(std::move(handle), post); "
                  "To move a named closure, pass rouse::move_named(post)");
    return std::move(*this);
  }
};

}  // namespace rouse::detail
