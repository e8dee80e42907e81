#pragma once

#include <exception>
#include <utility>

#include <rouse/detail/flow/select.hpp>
#include <rouse/flow/join.hpp>

namespace rouse {

/// Waits for the first future to end, and gives its result in a variant, at that future's index, or throws its
/// exception. It drains the losers before it returns, discards what they yield meanwhile, and sends what they throw to
/// the handler. Each poll starts at a random future, so that none starves.
///
/// Cancel safety: that of the futures. If one has already won, or finishes during the drain, that is the result.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto select(Fs&&... futures) {
  return detail::SelectOf<Fs...>(true, std::forward<Fs>(futures)...);
}

/// `select` that always polls from left to right. Cancel safety: as `select`.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto select_biased(Fs&&... futures) {
  return detail::SelectOf<Fs...>(false, std::forward<Fs>(futures)...);
}

/// `select` over futures that yield the same type, which it gives without a variant. Cancel safety: as `select`.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto race(Fs&&... futures) {
  return typename detail::Race<Fs...>::Type(true, std::forward<Fs>(futures)...);
}

/// `race` that always polls from left to right. Cancel safety: as `select`.
template <Future... Fs>
  requires(sizeof...(Fs) > 0)
auto race_biased(Fs&&... futures) {
  return typename detail::Race<Fs...>::Type(false, std::forward<Fs>(futures)...);
}

}  // namespace rouse
