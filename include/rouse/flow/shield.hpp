#pragma once

#include <optional>
#include <utility>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/shield.hpp>

namespace rouse {

/// Protects `work` from being cut short. Awaiting the returned future gives the result of `work`.
///
/// Errors: those of `work`.
///
/// Cancel safety: once the shield has been polled, the work runs to its end, and whoever cancels the shield waits for
/// that end and gets the result. If the shield is cancelled before its first poll, the work never starts.
///
/// Needs draining: yes, once it has been polled.
template <Work W>
auto shield(W&& work) {
  return detail::Shield<detail::OwnedFutureOf<W>, detail::is_miscompiled_work<W>>(std::in_place, std::forward<W>(work));
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void shield(detail::NotWork);

/// Returns a future that awaits `body`, destroys the body, and then awaits `cleanup` under a shield. The clean-up runs
/// after success, failure or cancellation, even if the body never started. Awaiting the future gives the body's result.
/// If the future is destroyed without ever being polled or drained, neither the body nor the clean-up runs.
///
/// Errors: those of the body, or else the clean-up's exception. If both throw, the clean-up's goes to the handler for
/// unhandled exceptions.
///
/// Cancel safety: as for the body. The drain waits for the clean-up.
///
/// Needs draining: yes, once it has been polled.
template <Work Body, Work Cleanup>
auto finally(Body&& body, Cleanup&& cleanup) {
  constexpr bool miscompiled = detail::is_miscompiled_work<Body> || detail::is_miscompiled_work<Cleanup>;
  return detail::Finally<detail::OwnedFutureOf<Body>, detail::OwnedFutureOf<Cleanup>, miscompiled>(
      std::forward<Body>(body), std::forward<Cleanup>(cleanup));
}

}  // namespace rouse
