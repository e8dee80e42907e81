#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <variant>

#include <rouse/detail/flow/join.hpp>

namespace rouse::detail {

/// The part of `select` and `race` that does not depend on the futures' types. It finds the first branch to end, and
/// drains the other branches.
class SelectState {
 public:
  explicit SelectState(bool fair) noexcept : fair_(fair) {}

  bool step(std::span<Branch* const> branches, Context& cx, bool cancel) noexcept;
  /// Returns the winner's index, or throws the winner's exception. The index is empty if the select was cancelled and
  /// no branch won.
  std::optional<std::size_t> conclude() {
    winners_exception_.conclude();
    return winner_;
  }

 private:
  void poll_round(std::span<Branch* const> branches, Context& cx) noexcept;
  void note(Branch& branch, std::size_t index) noexcept;

  AllOrNothing winners_exception_;
  std::optional<std::size_t> winner_;
  // The next three fields track one round of polls over the branches. Only a simulation can pause a round.
  std::size_t first_ = 0;
  std::size_t polled_ = 0;
  bool is_paused_ = false;
  bool fair_;
  EntryCheck entry_;
};

/// The future that `select` and `race` return. `T` is a variant with one alternative for each future. If `unwrapped` is
/// true, `T` is instead the one type that all the futures give.
template <class T, bool unwrapped, class... Fs>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Select
    : public Stepped<Select<T, unwrapped, Fs...>, T> {
 public:
  static constexpr const char* name = unwrapped ? "race" : "select";
  static constexpr bool from_miscompiled_closure = (FromMiscompiledClosure<Fs> || ...);

  explicit Select(bool fair, Fs&&... futures) : branches_(std::move(futures)...), state_(fair) {}
  Select(Select&&) = default;
  ~Select() { detail::drain_if_under_way(*this); }

  bool step(Context& cx, bool cancel) noexcept { return state_.step(pointers_to<Branch>(branches_), cx, cancel); }

  Drain<T> result() {
    const std::optional<std::size_t> winner = state_.conclude();
    if (!winner) return std::nullopt;
    return take<0>(*winner);
  }

  Undrained undrained_part() noexcept {
    return std::apply([](auto&... branch) { return detail::first_undrained_part(branch...); }, branches_);
  }

  void describe(Inspector& inspector) const {
    inspector.may_give_up();
    std::apply([&](const auto&... branch) { (describe_as_branch(branch, inspector), ...); }, branches_);
  }

 private:
  template <std::size_t index>
  Drain<T> take(std::size_t winner) {
    if constexpr (index + 1 < sizeof...(Fs)) {
      if (winner != index) return take<index + 1>(winner);
    }
    if constexpr (unwrapped) {
      return ready_with_some<T>(std::get<index>(branches_).outcome.extract());
    } else {
      return ready_with_some<T>(std::in_place_index<index>, std::get<index>(branches_).outcome.extract());
    }
  }

  std::tuple<BranchOf<Fs>...> branches_;
  SelectState state_;
};

template <class... Fs>
using SelectOf = Select<std::variant<Value<OutputOf<Fs>>...>, false, typename Owned<Fs>::Type...>;

template <class First, class... Rest>
struct Race {
  static_assert((std::same_as<OutputOf<First>, OutputOf<Rest>> && ...),
                "the futures of a race must all yield the same type: use select for different ones");
  using Type = Select<OutputOf<First>, true, typename Owned<First>::Type, typename Owned<Rest>::Type...>;
};

}  // namespace rouse::detail
