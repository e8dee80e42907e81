#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <rouse/detail/flow/future_set.hpp>

namespace rouse {
namespace detail {

template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] JoinAll final
    : public Stepped<JoinAll<F>, std::vector<Value<OutputOf<F>>>>,
      public FutureSet {
  using Results = std::vector<Value<OutputOf<F>>>;

 public:
  static constexpr const char* name = "join_all";

  explicit JoinAll(std::vector<BranchOf<F>> branches)
      : FutureSet(std::numeric_limits<std::size_t>::max(), branches.size() + 1), branches_(std::move(branches)) {}

  Drain<Results> result() {
    if (!rule_.conclude()) return std::nullopt;
    Results results;
    results.reserve(branches_.size());
    for (BranchOf<F>& branch : branches_) results.push_back(branch.outcome.extract());
    return ready_with_some<Results>(std::move(results));
  }

 private:
  // Also during a drain: a future that was never polled may need one.
  Branch* next_branch(std::size_t) override { return started_ < branches_.size() ? &branches_[started_++] : nullptr; }

  std::vector<BranchOf<F>> branches_;
  std::size_t started_ = 0;
};

}  // namespace detail

/// `join` over a range of futures: a vector of their results, in the range's order. A wake costs O(1).
///
/// Cancel safety: as `join`.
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
