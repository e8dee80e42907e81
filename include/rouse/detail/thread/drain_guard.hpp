// Drains a future that is destroyed while it is under way. `detail/core/undrained.hpp` says which future does so.
#pragma once

#include <memory>

#include <rouse/core/errors.hpp>
#include <rouse/core/future.hpp>
#include <rouse/detail/core/undrained.hpp>

namespace rouse::detail {

/// Records that a future is under way, which it is between `open` and `close`. Every future that must be drained has a
/// guard as a member, and calls `drain_if_under_way` in its destructor. Moving an open guard ends the program.
class DrainGuard {
 public:
  DrainGuard() noexcept = default;
  DrainGuard(DrainGuard&& other) noexcept {
    if (other.is_open()) fatal("a future was moved after its first poll");
  }

  bool is_open() const noexcept { return opened_in_ != 0; }
  void open() noexcept {
    if (!is_open()) opened_in_ = current_epoch();
  }
  void close() noexcept { opened_in_ = 0; }

  /// `what` names the future in reports.
  Undrained undrained_part(const char* what) const noexcept {
    if (is_open()) [[unlikely]]
      return {.what = what, .is_abandoned = is_abandoned()};
    return {};
  }

 private:
  /// A number other than 0, which changes in the child of a `fork()`, and on a library thread that calls `exit()`.
  static unsigned current_epoch() noexcept;
  bool is_abandoned() const noexcept;

  unsigned opened_in_ = 0;
};

/// Calls `step` until it returns true or throws, as `wait_in_place` does. An exception goes to the handler for
/// unhandled exceptions.
[[gnu::cold]] void drain_in_place(bool (*step)(void*, Context&), void* state, const char* what) noexcept;

/// Drains `future` if anything inside it is under way, and drops the result. Returns false, without a drain, if that
/// part is abandoned.
template <class F>
bool drain_if_under_way(F& future) noexcept {
  const Undrained part = future.undrained_part();
  if (part && !part.is_abandoned) [[unlikely]] {
    drain_in_place([](void* self, Context& cx) { return static_cast<F*>(self)->poll_cancel(cx).is_ready(); },
                   std::addressof(future), part.what);
  }
  return !part.is_abandoned;
}

}  // namespace rouse::detail
