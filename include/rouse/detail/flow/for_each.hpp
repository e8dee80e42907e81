#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <rouse/core/work.hpp>
#include <rouse/detail/flow/future_set.hpp>

namespace rouse::detail {

/// The future that `for_each_concurrent` returns.
template <class View, class Fn, bool miscompiled>
class [[nodiscard("a future does nothing until it is awaited or spawned")]] ForEach final
    : public Stepped<ForEach<View, Fn, miscompiled>, void>,
      public FutureSet {
  using Reference = std::ranges::range_reference_t<View>;
  using Copy = std::ranges::range_value_t<View>;
  /// A single-pass range overwrites its current element with the next element.
  static constexpr bool must_copy_element =
      !std::ranges::forward_range<View> && std::is_reference_v<Reference> && std::convertible_to<Reference, Copy>;

  /// Calls `fn` with one element. If the range does not keep the element alive, the call does, in case the future
  /// refers to it.
  struct Call {
    auto operator()() { return fn(std::forward<Reference>(element)); }
    Fn& fn;
    std::conditional_t<must_copy_element, Copy, Reference> element;
  };
  using Slot = std::optional<BranchOf<Deferred<Call>>>;

 public:
  static constexpr const char* name = "for_each_concurrent";
  static constexpr bool from_miscompiled_closure = miscompiled;

  ForEach(View view, std::size_t limit, Fn fn) : FutureSet(limit, 1), view_(std::move(view)), fn_(std::move(fn)) {}
  ForEach(ForEach&&) = default;
  ~ForEach() { detail::drain_if_under_way(*this); }

  Drain<void> result() {
    if (!rule_.conclude()) return std::nullopt;
    return ready_with_some<void>();
  }

  Undrained undrained_part() noexcept {
    for (const std::unique_ptr<Slot>& slot : slots_) {
      if (const Undrained part = *slot ? (*slot)->undrained_part() : Undrained()) return part;
    }
    return {};
  }

 private:
  Branch* next_branch(std::size_t slot) override {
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
    while (slots_.size() <= slot) slots_.push_back(std::make_unique<Slot>());
    return &slots_[slot]->emplace(std::in_place, Call{fn_, **position_});
  }

  View view_;
  Fn fn_;
  std::optional<std::ranges::iterator_t<View>> position_;
  std::vector<std::unique_ptr<Slot>> slots_;
};

}  // namespace rouse::detail
