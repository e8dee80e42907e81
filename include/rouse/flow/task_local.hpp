#pragma once

#include <memory>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/task_local.hpp>

namespace rouse {

/// A value that follows a piece of work from thread to thread, such as a request's id. The children of a scope and the
/// forks of `parallel` inherit the value, but tasks from `spawn` do not. Declare a `TaskLocal` as a global, as you
/// would a `thread_local`.
template <class T>
class TaskLocal {
 public:
  constexpr TaskLocal() noexcept = default;
  TaskLocal(const TaskLocal&) = delete;
  TaskLocal& operator=(const TaskLocal&) = delete;

  /// Returns a future that runs `work` with this task-local set to `value`. Awaiting the future gives the result of
  /// `work`.
  ///
  /// Errors: those of `work`.
  ///
  /// Cancel safety: as for `work`.
  ///
  /// Needs draining: only if a future that it holds does.
  template <Work W>
  auto with(T value, W&& work) const {
    const auto binding = std::make_shared<detail::LocalBinding>(this, std::make_shared<const T>(std::move(value)));
    return detail::Bound<detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(binding, std::forward<W>(work));
  }

  /// Returns the value of the innermost `with` around the running code, or null if there is none.
  const T* get() const noexcept {
    const detail::LocalBinding* binding = detail::find_local(this);
    return binding ? static_cast<const T*>(binding->value.get()) : nullptr;
  }
};

}  // namespace rouse
