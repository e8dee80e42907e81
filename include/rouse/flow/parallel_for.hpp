#pragma once

#include <algorithm>
#include <chrono>
#include <concepts>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/detail/flow/parallel_for.hpp>
#include <rouse/flow/parallel.hpp>

namespace rouse {

/// Returns a `Task<>` that calls `fn(i)` for each `i` from `first` up to but not including `last`, on several workers
/// at once and in no particular order. Awaiting the task gives `void`. The loop chooses its grain size by timing the
/// calls. If `fn` returns a future, each such future is awaited as a fork of its own.
///
/// Errors: the first exception stops the loop and is rethrown. Throws `std::invalid_argument` if `first` is negative
/// and the common type of the two indices is unsigned.
///
/// Cancel safety: the drain waits for the calls that are running. Of the other calls, some have been made and some
/// never will be.
///
/// Needs draining: yes, once it has been polled, since its forks may be running as tasks of their own.
template <std::integral First, std::integral Last, class Fn>
  requires std::invocable<std::decay_t<Fn>&, std::common_type_t<First, Last>>
detail::MiscompiledIf<Task<>, detail::is_miscompiled_closure<Fn>> parallel_for(First first, Last last, Fn&& fn) {
  using Index = std::common_type_t<First, Last>;
  if (std::cmp_greater_equal(+first, +last)) return detail::parallel_for(Index(), Index(), std::forward<Fn>(fn));
  if (std::cmp_not_equal(+first, +static_cast<Index>(first))) {
    throw std::invalid_argument("parallel_for has a negative first index and an unsigned last one: use one type");
  }
  return detail::parallel_for(static_cast<Index>(first), static_cast<Index>(last), std::forward<Fn>(fn));
}

}  // namespace rouse
