#pragma once

#include <cstddef>
#include <utility>

#include <rouse/detail/core/not_a_future.hpp>
#include <rouse/detail/flow/join.hpp>

namespace rouse {

/// Runs the futures concurrently, within the awaiting task. Awaiting the returned future gives a `std::tuple` of their
/// results, with `std::monostate` for `void`.
///
/// Errors: after the first exception, the other futures are drained and that exception is rethrown. Later exceptions go
/// to the handler for unhandled exceptions.
///
/// Cancel safety: all the futures are drained. The results collected so far are lost, unless every future finishes in
/// spite of the cancellation.
///
/// Needs draining: only if a future that it holds does.
template <Future... Fs>
auto join(Fs&&... futures) {
  return detail::Join<typename detail::Owned<Fs>::Type...>(std::in_place, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void join(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

}  // namespace rouse
