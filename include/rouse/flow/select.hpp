#pragma once

#include <exception>
#include <utility>

#include <rouse/detail/flow/select.hpp>
#include <rouse/flow/join.hpp>

namespace rouse {

/// Waits for the first of the futures to end. Awaiting the returned future gives a `std::variant` that holds the
/// winner's result at the winner's index, with `std::monostate` for `void`. The losers are drained before the await
/// ends. Any values that they give meanwhile are discarded. Each poll starts at a random future, so that no future
/// starves.
///
/// Errors: the future throws the winner's exception. The losers' exceptions go to the handler for unhandled exceptions.
///
/// Cancel safety: as for the futures themselves. If a future has already won, or finishes during the drain, its result
/// is the result of the `select`.
///
/// Needs draining: only if a future that it holds does.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto select(Fs&&... futures) {
  return detail::SelectOf<Fs...>(true, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void select(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

/// A `select` that always polls from left to right. Awaiting it gives the same `std::variant`.
///
/// Errors: as for `select`.
///
/// Cancel safety: as for `select`.
///
/// Needs draining: only if a future that it holds does.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto select_biased(Fs&&... futures) {
  return detail::SelectOf<Fs...>(false, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void select_biased(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

/// A `select` over futures that all give the same type. Awaiting it gives the winner's result itself, without a
/// variant.
///
/// Errors: as for `select`.
///
/// Cancel safety: as for `select`.
///
/// Needs draining: only if a future that it holds does.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto race(Fs&&... futures) {
  return typename detail::Race<Fs...>::Type(true, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void race(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

/// A `race` that always polls from left to right. Awaiting it gives the winner's result.
///
/// Errors: as for `select`.
///
/// Cancel safety: as for `select`.
///
/// Needs draining: only if a future that it holds does.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto race_biased(Fs&&... futures) {
  return typename detail::Race<Fs...>::Type(false, std::forward<Fs>(futures)...);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void race_biased(detail::NotAFuture, detail::NotAFuture = {}, detail::NotAFuture = {}, detail::NotAFuture = {});

}  // namespace rouse
