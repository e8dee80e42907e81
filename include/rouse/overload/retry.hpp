#pragma once

#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/overload/retry.hpp>
#include <rouse/overload/retry_policy.hpp>

namespace rouse {

/// Awaits `fn()`, which gives a `Result`, until an attempt succeeds or `policy` allows no other, and gives the result
/// of the last attempt. `retry` also gives up, at once, if the next attempt would not begin before
/// `current_deadline()`.
///
/// Errors: the error of the last attempt. An exception is never retried, and passes through. Throws `UsageError` for a
/// senseless policy.
///
/// Cancel safety: that of the attempt that is under way. No other attempt is begun.
///
/// Needs draining: only if the future of one of your functions does.
template <class Fn>
  requires detail::GivesResult<std::decay_t<Fn>>
auto retry(const RetryPolicy& policy, Fn&& fn)
    -> detail::MiscompiledIf<Task<detail::AsyncOutput<std::decay_t<Fn>>>, detail::is_miscompiled_closure<Fn>> {
  return detail::run_attempts<std::decay_t<Fn>>(detail::RetrySchedule(policy), std::forward<Fn>(fn));
}

}  // namespace rouse
