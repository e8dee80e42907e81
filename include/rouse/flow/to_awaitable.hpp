#pragma once

#include <concepts>
#include <functional>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/flow/to_awaitable.hpp>
#include <rouse/runtime/join_handle.hpp>

namespace rouse {

/// Makes a task awaitable in another library's coroutine, once. The `co_await` gives the task's result.
///
/// If the task has finished, the coroutine does not suspend. Otherwise it goes on on the worker that finishes the task,
/// where it may spawn, await again or end, but must not block. An exception that escapes from the coroutine there goes
/// to the runtime's handler.
///
/// Errors: the `co_await` throws the task's exception, or `Cancelled` if the task was cancelled, as it is by a
/// shutdown.
///
/// Cancel safety: destroying the suspended coroutine cancels the task, without waiting for it, so the task must not
/// borrow from the coroutine. The task's exception then goes to the runtime's handler. No coroutine may be destroyed
/// while another thread resumes it, so pass a `post` if the task could be finishing at that moment.
template <class T>
auto to_awaitable(JoinHandle<T> handle) noexcept {
  return detail::ToAwaitable<T, false>(std::move(handle), nullptr);
}

/// As above, but the coroutine goes on on an executor of its own. The worker calls `post(job)`, which must not block,
/// and should have that executor call `job()`. If `post` throws, the exception goes to the runtime's handler, and the
/// coroutine stays suspended.
///
/// Errors: as above. Throws `UsageError` if `post` is an empty function.
///
/// Cancel safety: as above, but that executor may destroy the suspended coroutine at any time. A job that was posted
/// then does nothing, and `post` is not called afterwards.
template <class T, class Post>
  requires std::invocable<std::decay_t<Post>&, std::function<void()>> && std::copy_constructible<std::decay_t<Post>>
auto to_awaitable(JoinHandle<T> handle, Post&& post) {
  detail::Post erased(std::forward<Post>(post));
  if (!erased) detail::throw_usage_error("to_awaitable() was given an empty function to post with");
  return detail::ToAwaitable<T, detail::is_miscompiled_closure<Post>>(std::move(handle), std::move(erased));
}

}  // namespace rouse
