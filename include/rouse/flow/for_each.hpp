#pragma once

#include <cstddef>
#include <ranges>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/flow/for_each.hpp>

namespace rouse {

/// Returns a future that awaits `fn(element)` for each element of `range`, within the awaiting task, with at most
/// `limit` futures in flight. The futures start in the range's order, and their results are discarded: awaiting the
/// returned future gives `void`. A range that is an lvalue is borrowed.
///
/// Errors: after the first exception, the other futures are drained and that exception is rethrown. Throws
/// `std::invalid_argument` if `limit` is 0.
///
/// Cancel safety: the futures in flight are drained, and no more are started.
///
/// Needs draining: only if a future that it holds does.
template <std::ranges::viewable_range R, class Fn>
  requires Future<std::invoke_result_t<std::decay_t<Fn>&, std::ranges::range_reference_t<R>>>
auto for_each_concurrent(R&& range, std::size_t limit, Fn&& fn) {
  static_assert(
      !detail::is_result<OutputOf<std::invoke_result_t<std::decay_t<Fn>&, std::ranges::range_reference_t<R>>>>,
      "for_each_concurrent discards results, and would lose errors: look at the Result inside fn");
  if (limit == 0) throw std::invalid_argument("for_each_concurrent has a limit of 0, so nothing could ever start");
  return detail::ForEach<std::views::all_t<R>, std::decay_t<Fn>, detail::is_miscompiled_closure<Fn>>(
      std::views::all(std::forward<R>(range)), limit, std::forward<Fn>(fn));
}

}  // namespace rouse
