#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include <rouse/detail/flow/future_set.hpp>

namespace rouse::detail {

/// The future that `join_all` returns.
template <class F>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] JoinAll final
    : public Stepped<JoinAll<F>, std::vector<Value<OutputOf<F>>>>,
      public FutureSet {
  using Results = std::vector<Value<OutputOf<F>>>;

 public:
  static constexpr const char* name = "join_all";

  explicit JoinAll(std::vector<BranchOf<F>> branches)
      : FutureSet(std::numeric_limits<std::size_t>::max(), branches.size() + 1), branches_(std::move(branches)) {}
  JoinAll(JoinAll&&) = default;
  ~JoinAll() { detail::drain_if_under_way(*this); }

  Drain<Results> result() {
    if (!rule_.conclude()) return std::nullopt;
    Results results;
    results.reserve(branches_.size());
    for (BranchOf<F>& branch : branches_) results.push_back(branch.outcome.extract());
    return ready_with_some<Results>(std::move(results));
  }

  Undrained undrained_part() noexcept {
    for (BranchOf<F>& branch : branches_) {
      if (const Undrained part = branch.undrained_part()) return part;
    }
    return {};
  }

 private:
  // Branches are handed out during a drain too, because a future that was never polled may still need draining.
  Branch* next_branch(std::size_t) override { return started_ < branches_.size() ? &branches_[started_++] : nullptr; }

  std::vector<BranchOf<F>> branches_;
  std::size_t started_ = 0;
};

}  // namespace rouse::detail
