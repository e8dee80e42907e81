#pragma once

#include <optional>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/shield.hpp>

namespace rouse {

/// Work that must not be cut short.
///
/// Cancel safety: once it has been polled it runs to its end, and whoever cancels it waits for that and gets its
/// result. Cancelled before its first poll, it never starts.
template <Work W>
auto shield(W&& work) {
  return detail::Shield<detail::OwnedFutureOf<W>, detail::is_fragile_work<W>>(std::in_place, std::forward<W>(work));
}

/// Awaits `body`, destroys it, and then awaits `cleanup` under a shield: after success, failure or cancellation, even
/// of a body that never started. It gives the body's result. If both throw, the clean-up's exception goes to the
/// handler. One that is destroyed without ever being polled or drained runs neither.
///
/// Cancel safety: that of the body. The drain waits for the clean-up.
template <Work Body, Work Cleanup>
auto finally(Body&& body, Cleanup&& cleanup) {
  constexpr bool fragile = detail::is_fragile_work<Body> || detail::is_fragile_work<Cleanup>;
  return detail::Finally<detail::OwnedFutureOf<Body>, detail::OwnedFutureOf<Cleanup>, fragile>(
      std::forward<Body>(body), std::forward<Cleanup>(cleanup));
}

}  // namespace rouse
