#pragma once

#include <array>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include <rouse/detail/flow/branch.hpp>

namespace rouse::detail {

/// Polls or drains each unfinished branch once. Returns true once all branches have ended.
bool join_step(std::span<Branch* const> branches, AllOrNothing& rule, Context& cx) noexcept;

template <class Base, class Branches>
auto pointers_to(Branches& branches) noexcept {
  return std::apply([](auto&... branch) { return std::array<Base*, sizeof...(branch)>{&branch...}; }, branches);
}

template <class... Fs>
using Joined = std::tuple<Value<OutputOf<Fs>>...>;

/// The future that `join` returns.
template <class... Fs>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Join
    : public Stepped<Join<Fs...>, Joined<Fs...>> {
 public:
  static constexpr const char* name = "join";
  static constexpr bool from_miscompiled_closure = (FromMiscompiledClosure<Fs> || ...);

  explicit Join(std::in_place_t, Fs&&... futures) : branches_(std::move(futures)...) {}
  Join(Join&&) = default;
  ~Join() { detail::drain_if_under_way(*this); }

  bool step(Context& cx, bool cancel) noexcept {
    if (cancel) rule_.give_up();
    return (cancel || !entry_.must_yield(cx)) && join_step(pointers_to<Branch>(branches_), rule_, cx);
  }

  Drain<Joined<Fs...>> result() {
    if (!rule_.conclude()) return std::nullopt;
    return std::apply([](auto&... branch) { return ready_with_some<Joined<Fs...>>(branch.outcome.extract()...); },
                      branches_);
  }

  Undrained undrained_part() noexcept {
    return std::apply([](auto&... branch) { return detail::first_undrained_part(branch...); }, branches_);
  }

  void describe(Inspector& inspector) const {
    std::apply([&](const auto&... branch) { (describe_as_branch(branch, inspector), ...); }, branches_);
  }

 private:
  std::tuple<BranchOf<Fs>...> branches_;
  AllOrNothing rule_;
  EntryCheck entry_;
};

}  // namespace rouse::detail
