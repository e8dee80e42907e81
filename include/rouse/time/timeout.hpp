#pragma once

#include <type_traits>

#include <rouse/core/future.hpp>
#include <rouse/core/result.hpp>
#include <rouse/detail/core/not_a_future.hpp>
#include <rouse/detail/time/timeout.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse {

/// A future that gives the result of `future` as a `Result`, or `Errc::elapsed` if `limit` passes first. The limit
/// counts from the first poll. If `future` gives a `T`, the timeout gives a `Result<T>`, but a `Result` is not wrapped
/// twice. `future` is polled at least once, and if it is ready at once, its result is given even past the deadline.
///
/// Errors: `Errc::elapsed`, and the errors and exceptions of `future`. If the timer thread cannot be started, the
/// timeout drains `future` and throws `std::system_error`.
///
/// Cancel safety: that of `future`. At the deadline `future` is drained and destroyed. If it finishes during the drain,
/// the timeout gives its result.
///
/// Needs draining: only if a future that it holds does.
template <Future F>
auto timeout(Duration limit, F&& future) {
  return detail::Timeout<typename detail::Owned<F>::Type>(limit, static_cast<std::remove_reference_t<F>&&>(future));
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void timeout(Duration, detail::NotAFuture);

/// `timeout` with a deadline.
///
/// Errors: as for `timeout`.
///
/// Cancel safety: as for `timeout`.
///
/// Needs draining: only if a future that it holds does.
template <Future F>
auto timeout_at(Deadline deadline, F&& future) {
  return detail::Timeout<typename detail::Owned<F>::Type>(deadline, static_cast<std::remove_reference_t<F>&&>(future));
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void timeout_at(Deadline, detail::NotAFuture);

}  // namespace rouse
