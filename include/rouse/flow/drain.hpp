// For objects of your own that keep futures between calls, as a stream does, and so have to drain them.
#pragma once

#include <exception>
#include <memory>

#include <rouse/core/future.hpp>
#include <rouse/detail/coro/frame.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/detail/thread/report_here.hpp>

namespace rouse {

/// Inside `poll_cancel`, `is_unwinding(cx)` is true if the awaiting `Task` or fiber is itself being cancelled, so that
/// its local variables are about to be destroyed. It is false if only this one wait was given up, as by a `timeout`.
using detail::is_unwinding;

/// Passes an exception that nobody can receive to `RuntimeOptions::on_unhandled_exception`, in the name of the current
/// task. Outside a runtime, the exception is printed. `exception` must not be null.
inline void report_unhandled(std::exception_ptr exception) noexcept { detail::report_here(std::move(exception)); }

/// Lets a destructor drain what its object has under way, as the destructors of rouse's own futures do. Keep one as a
/// member, call `arm` before the object first polls a future, and call `run` in the destructor.
class DestructorDrain {
 public:
  DestructorDrain() noexcept = default;
  /// Leaves `other` unarmed.
  DestructorDrain(DestructorDrain&& other) noexcept {
    if (other.guard_.is_open()) arm();
    other.guard_.close();
  }

  /// Notes that the object may have a future under way from now on.
  void arm() noexcept { guard_.open(); }

  /// Drains `future`, and blocks as `block_in_place` does if that takes more than one step. A result is dropped, and an
  /// exception goes to `report_unhandled`. `what` names the object in stall reports. The call does nothing unless `arm`
  /// was called, or if that was before a `fork()` or before a task called `exit()`.
  template <Future F>
  void run(F& future, const char* what) noexcept {
    if (!guard_.is_open()) return;
    run_steps([](void* self, Context& cx) { return rouse::poll_cancel(*static_cast<F*>(self), cx).is_ready(); },
              std::addressof(future), what);
  }

 private:
  void run_steps(bool (*step)(void*, Context&), void* future, const char* what) noexcept;

  detail::DrainGuard guard_;
};

}  // namespace rouse
