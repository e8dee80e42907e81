#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/core/work.hpp>
#include <rouse/detail/flow/future_set.hpp>

namespace rouse {
namespace detail {

template <class View, class Fn, bool fragile>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ForEach final
    : public Stepped<ForEach<View, Fn, fragile>, void>,
      public FutureSet {
  using Reference = std::ranges::range_reference_t<View>;
  using Copy = std::ranges::range_value_t<View>;
  /// A single-pass range overwrites its element with the next one.
  static constexpr bool is_fleeting =
      !std::ranges::forward_range<View> && std::is_reference_v<Reference> && std::convertible_to<Reference, Copy>;

  /// Keeps an element that the range does not keep, in case the future refers to it.
  struct Call {
    auto operator()() { return fn(std::forward<Reference>(element)); }
    Fn& fn;
    std::conditional_t<is_fleeting, Copy, Reference> element;
  };
  using Slot = std::optional<BranchOf<Deferred<Call>>>;

 public:
  static constexpr const char* name = "for_each_concurrent";
  static constexpr bool from_fragile_closure = fragile;

  ForEach(View view, std::size_t limit, Fn fn) : FutureSet(limit, 1), view_(std::move(view)), fn_(std::move(fn)) {}

  Drain<void> result() {
    if (!rule_.conclude()) return std::nullopt;
    return ready_with_some<void>();
  }

 private:
  Branch* next_branch(std::size_t seat) override {
    if (position_) {
      ++*position_;
    } else {
      position_.emplace(std::ranges::begin(view_));
    }
    if (*position_ == std::ranges::end(view_)) return nullptr;
    if (rule_.is_giving_up()) {
      rule_.note_cancelled();
      return nullptr;
    }
    while (slots_.size() <= seat) slots_.push_back(std::make_unique<Slot>());
    return &slots_[seat]->emplace(std::in_place, Call{fn_, **position_});
  }

  View view_;
  Fn fn_;
  std::optional<std::ranges::iterator_t<View>> position_;
  std::vector<std::unique_ptr<Slot>> slots_;
};

}  // namespace detail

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
