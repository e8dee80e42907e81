#pragma once

#include <optional>
#include <stop_token>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/sync/latch.hpp>

// libc++ 19 has `std::stop_token` only with -fexperimental-library.
#ifdef __cpp_lib_jthread

namespace rouse {

/// The future of `until_stopped`.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] UntilStopped {
 public:
  explicit UntilStopped(std::stop_token token) noexcept : token_(std::move(token)) {}
  UntilStopped(UntilStopped&& other) noexcept : token_(std::move(other.token_)) {}

  Poll<void> poll(Context& cx) {
    if (!callback_) callback_.emplace(token_, Open{&stopped_});
    if (stopped_.poll(cx.waker()) && cx.spend_budget()) return ready;
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a stop token"); }

 private:
  struct Open {
    void operator()() const noexcept { latch->open(); }
    detail::Latch* latch;
  };

  std::stop_token token_;
  detail::Latch stopped_;
  std::optional<std::stop_callback<Open>> callback_;
};

/// Waits until a stop is requested, which is for ever if the token cannot be stopped. To make some work stoppable,
/// `select` it against this future.
///
/// Errors: none.
///
/// Cancel safety: a cancelled call has no effect.
inline UntilStopped until_stopped(std::stop_token token) noexcept { return UntilStopped(std::move(token)); }

}  // namespace rouse

#endif
