#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/detail/core/poll_fn.hpp>

namespace rouse {

/// Returns a future whose `poll` calls `fn(cx)`. Awaiting the future gives the `T` of the first ready `Poll<T>` that
/// `fn` returns.
///
/// Errors: the future throws what `fn` throws.
///
/// Cancel safety: `fn` is destroyed, and the futures that `fn` polls are not drained until they are destroyed.
template <class Fn>
  requires detail::AnyPoll<std::invoke_result_t<std::decay_t<Fn>&, Context&>>
auto poll_fn(Fn&& fn) {
  return detail::PollFn<std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(std::forward<Fn>(fn));
}

}  // namespace rouse
