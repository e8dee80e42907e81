#pragma once

#include <cstddef>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rouse/core/budget.hpp>
#include <rouse/detail/streams/adapter.hpp>

namespace rouse::detail {

/// The stage of `streams::merge`. adapter.hpp says what a stage is.
template <class... Ss>
class MergeStage {
 public:
  using Item = std::common_type_t<ItemOf<Ss>...>;
  using Wait = std::tuple<typename StreamInput<Ss>::Wait...>;

  explicit MergeStage(Ss&&... sources) : inputs_(StreamInput<Ss>(std::forward<Ss>(sources))...) {}

  bool advance(Wait& waits, Context& cx) noexcept {
    bool have_all_ended = true;
    for (std::size_t step = 0; step < sizeof...(Ss); ++step) {
      const std::size_t turn = (turn_ + step) % sizeof...(Ss);
      bool has_answer = false;
      for_each_input([&](auto index, auto& input) {
        if (index != turn) return;
        const BranchBudget budget(cx);
        has_answer = input.fill(std::get<index>(waits), cx) && !input.has_ended();
        have_all_ended = have_all_ended && input.has_ended();
      });
      if (has_answer) {
        turn_ = turn;
        return true;
      }
    }
    return have_all_ended;
  }

  bool withdraw(Wait& waits, Context& cx, bool is_unwinding) noexcept {
    return step_all(waits, cx, [&](auto& input, auto& wait) { return input.withdraw(wait, cx, is_unwinding); });
  }

  std::optional<Item> take() {
    std::optional<Item> item;
    for_each_input([&](auto index, auto& input) {
      if (index != turn_) return;
      if (auto taken = input.take()) item.emplace(std::move(*taken));
    });
    turn_ = (turn_ + 1) % sizeof...(Ss);
    return item;
  }

  static bool is_spent() noexcept { return false; }

  bool close(Wait& waits, Context& cx, StreamFailure& failure) noexcept {
    return step_all(waits, cx, [&](auto& input, auto& wait) { return input.close(wait, cx, failure); });
  }

  static void describe(const Wait& waits, Inspector& inspector) {
    std::apply([&](const auto&... wait) { (wait.describe_as_branch(inspector), ...); }, waits);
  }

 private:
  template <class Fn>
  void for_each_input(Fn fn) {
    [&]<std::size_t... index>(std::index_sequence<index...>) {
      (fn(std::integral_constant<std::size_t, index>(), std::get<index>(inputs_)), ...);
    }(std::index_sequence_for<Ss...>());
  }

  /// Takes a step in every source, because their drains may wait for each other. Returns true if all are done.
  template <class Step>
  bool step_all(Wait& waits, Context& cx, Step step) noexcept {
    bool are_all_done = true;
    for_each_input([&](auto index, auto& input) {
      const BranchBudget budget(cx);
      are_all_done = step(input, std::get<index>(waits)) && are_all_done;
    });
    return are_all_done;
  }

  std::tuple<StreamInput<Ss>...> inputs_;
  std::size_t turn_ = 0;  ///< The source to ask first. Between `advance` and `take`, the source that has answered.
};

}  // namespace rouse::detail
