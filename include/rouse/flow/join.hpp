#pragma once

#include <cstddef>
#include <utility>

#include <rouse/detail/flow/join.hpp>

namespace rouse {

/// Runs the futures concurrently, within this task, and gives a tuple of their results. The first exception drains the
/// others and is rethrown; later ones go to the handler.
///
/// Cancel safety: it drains them all. The results that it had are lost, unless every future finishes after all.
template <Future... Fs>
auto join(Fs&&... futures) {
  return detail::Join<typename detail::Owned<Fs>::Type...>(std::in_place, std::forward<Fs>(futures)...);
}

}  // namespace rouse
