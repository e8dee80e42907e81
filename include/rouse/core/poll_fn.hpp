#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/poll_fn.hpp>

namespace rouse {

/// A future whose `poll` is `fn`.
///
/// Cancel safety: `fn` is destroyed, and the futures that it polls are not drained.
template <class Fn>
  requires detail::AnyPoll<std::invoke_result_t<std::decay_t<Fn>&, Context&>>
auto poll_fn(Fn&& fn) {
  return detail::PollFn<std::decay_t<Fn>, detail::is_fragile_closure<Fn>>(std::forward<Fn>(fn));
}

}  // namespace rouse
