#pragma once

#include <rouse/core/waker.hpp>
#include <rouse/detail/core/waker_access.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse {

template <class T>
class TaskSet;

/// Cancels one task of a `TaskSet`. A handle can be copied, and used from any thread. It may outlive the task, the set
/// and the runtime. It keeps the task's own block of memory, as a waker does, but neither its future nor its result.
/// Dropping a handle cancels nothing.
class CancelHandle {
 public:
  /// An empty handle, to be assigned to.
  CancelHandle() noexcept = default;

  /// False if the handle is empty. Every other operation on an empty handle throws `UsageError`.
  explicit operator bool() const noexcept { return static_cast<bool>(reference_); }

  /// Asks the task to stop, unless it has finished. The set still reports the task, by throwing `Cancelled`, or with
  /// its result if it finished first.
  void cancel() const { task().cancel(); }

  /// True once the task's future is destroyed. The set may report the task a moment later.
  bool is_finished() const { return task().state.is_complete(); }

 private:
  template <class T>
  friend class TaskSet;

  explicit CancelHandle(detail::TaskHeader& task) noexcept : reference_(&task) { task.retain(); }

  detail::TaskHeader& task() const {
    if (!reference_) detail::throw_usage_error("this CancelHandle is empty: it was moved from, or never had a task");
    return static_cast<detail::TaskHeader&>(*detail::WakerAccess::target(reference_));
  }

  Waker reference_;
};

}  // namespace rouse
