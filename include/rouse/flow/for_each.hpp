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

/// Awaits `fn(element)` for each element, within this task, with at most `limit` in flight. They start in order. The
/// first exception drains the others and is rethrown. An lvalue range is borrowed. Throws `std::invalid_argument` if
/// the limit is 0.
///
/// Cancel safety: it drains those in flight, and starts no more.
template <std::ranges::viewable_range R, class Fn>
  requires Future<std::invoke_result_t<std::decay_t<Fn>&, std::ranges::range_reference_t<R>>>
auto for_each_concurrent(R&& range, std::size_t limit, Fn&& fn) {
  static_assert(
      !detail::is_result<OutputOf<std::invoke_result_t<std::decay_t<Fn>&, std::ranges::range_reference_t<R>>>>,
      "for_each_concurrent discards results, and would lose errors: look at the Result inside fn");
  if (limit == 0) throw std::invalid_argument("for_each_concurrent has a limit of 0, so nothing could ever start");
  return detail::ForEach<std::views::all_t<R>, std::decay_t<Fn>, detail::is_fragile_closure<Fn>>(
      std::views::all(std::forward<R>(range)), limit, std::forward<Fn>(fn));
}

}  // namespace rouse
