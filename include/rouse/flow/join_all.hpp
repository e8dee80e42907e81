#pragma once

#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <rouse/detail/flow/join_all.hpp>

namespace rouse {

/// Does `join` over a range of futures. Awaiting the returned future gives a `std::vector` of their results, in the
/// range's order, with `std::monostate` for `void`. A wake costs O(1).
///
/// Errors: as for `join`.
///
/// Cancel safety: as for `join`.
///
/// Needs draining: only if a future that it holds does.
template <std::ranges::input_range R>
  requires Future<std::ranges::range_value_t<R>>
auto join_all(R&& futures) {
  static_assert(!std::is_lvalue_reference_v<R> || !std::is_lvalue_reference_v<std::ranges::range_reference_t<R>>,
                "join_all owns its futures: pass std::move(futures)");
  using F = std::ranges::range_value_t<R>;
  std::vector<detail::BranchOf<F>> branches;
  if constexpr (std::ranges::sized_range<R>) branches.reserve(std::ranges::size(futures));
  for (auto it = std::ranges::begin(futures); it != std::ranges::end(futures); ++it) {
    branches.emplace_back(std::ranges::iter_move(it));
  }
  return detail::JoinAll<F>(std::move(branches));
}

}  // namespace rouse
