#pragma once

#include <cstddef>
#include <optional>
#include <system_error>

#include <rouse/detail/overload/call.hpp>
#include <rouse/overload/retry_policy.hpp>
#include <rouse/time/deadline.hpp>
#include <rouse/time/sleep.hpp>

// g++ 12 wrongly warns about the frame of a coroutine in a header, if the frame holds a local type.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wsubobject-linkage"
#endif

namespace rouse::detail {

/// Applies a policy to one call of `retry`.
class RetrySchedule {
 public:
  /// Throws `UsageError` for a senseless policy.
  explicit RetrySchedule(const RetryPolicy& policy);

  /// Call this before the first attempt.
  void begin() const noexcept;
  /// Returns the delay before the next attempt, or `std::nullopt` if there is to be none.
  std::optional<Duration> after_failure(std::error_code error);

 private:
  RetryPolicy policy_;
  std::size_t failures_ = 0;
  double delay_;  ///< The next delay in nanoseconds, before jitter.
};

template <class Fn>
Task<AsyncOutput<Fn>> run_attempts(RetrySchedule schedule, Fn fn) {
  schedule.begin();
  for (;;) {
    AsyncOutput<Fn> result = co_await detail::call_and_await(fn);
    const std::optional<Duration> delay = result ? std::nullopt : schedule.after_failure(result.error());
    if (!delay) co_return result;
    co_await rouse::sleep(*delay);
    // A timeout polls its future before it gives up, so a sleep that ends late may end after the deadline.
    if (rouse::time_left() == Clock::duration::zero()) co_return result;
  }
}

}  // namespace rouse::detail

#pragma GCC diagnostic pop
