#pragma once

#include <exception>
#include <future>
#include <memory>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/hidden_from_tsan.hpp>
#include <rouse/runtime/join_handle.hpp>

namespace rouse {

/// Returns a `std::future` that becomes ready when the task has finished. Its `get` gives the task's result or throws
/// its exception, and throws `Cancelled` if the task was cancelled, as it is by a shutdown. Waiting blocks the thread,
/// so a task must not do that.
///
/// Errors: throws `UsageError` if the handle is empty.
///
/// Cancel safety: dropping the `std::future` neither waits nor cancels. Like any `std::future`, it then discards the
/// result, even an exception.
template <class T>
std::future<T> to_std_future(JoinHandle<T> handle) {
  // If this function throws, the promise outlives the future. Otherwise the promise would allocate in its destructor.
  const auto shared = std::make_shared<std::pair<JoinHandle<T>, std::promise<T>>>();
  std::future<T> future = shared->second.get_future();
  shared->first = std::move(handle);
  shared->first.on_done([shared] {
    auto& [task, promise] = *shared;
    std::exception_ptr thrown;
    try {
      if constexpr (std::is_void_v<T>) {
        task.take();
        promise.set_value();
      } else {
        promise.set_value(task.take());
      }
      return;
    } catch (...) {
      thrown = std::current_exception();
    }
    promise.set_exception(std::move(thrown));
    // The promise may hold the last reference to an exception that another thread has read. The C++ runtime counts
    // those references where ThreadSanitizer cannot see it, so the tool would take the destruction for a race.
    const detail::HiddenFromTsan hidden;
    const std::promise<T> dropped = std::move(promise);
  });
  return future;
}

}  // namespace rouse
