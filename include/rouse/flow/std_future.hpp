#pragma once

#include <exception>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/runtime/join_handle.hpp>

namespace rouse {

/// Returns a `std::future` that becomes ready when the task has finished. Its `get` gives the task's result or throws
/// its exception, and throws `Cancelled` if the task was cancelled, as it is by a shutdown. Waiting blocks the thread,
/// so a task must not do that. Throws `UsageError` if the handle is empty.
///
/// Cancel safety: dropping the `std::future` neither waits nor cancels. Like any `std::future`, it then discards the
/// result, even an exception.
template <class T>
std::future<T> to_std_future(JoinHandle<T> handle) {
  std::promise<T> promise;
  std::future<T> future = promise.get_future();
  const auto task = std::make_shared<JoinHandle<T>>(std::move(handle));
  task->on_done([task, promise = std::move(promise)]() mutable {
    try {
      if constexpr (std::is_void_v<T>) {
        task->take();
        promise.set_value();
      } else {
        promise.set_value(task->take());
      }
    } catch (...) {
      promise.set_exception(std::current_exception());
    }
  });
  return future;
}

}  // namespace rouse
