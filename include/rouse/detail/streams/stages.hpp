// The stages that handle one item at a time. adapter.hpp says what a stage is.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/detail/streams/adapter.hpp>

namespace rouse::detail {

template <class S, class Fn>
class MapStage : public StreamStage<S> {
  static_assert(std::invocable<Fn&, ItemOf<S>>,
                "the function of streams::map must take the stream's item, by value or by const reference");
  using Returned = std::remove_cvref_t<std::invoke_result_t<Fn&, ItemOf<S>>>;

 public:
  using Item = Value<Returned>;

  MapStage(S&& source, Fn fn) : StreamStage<S>(std::forward<S>(source)), fn_(std::move(fn)) {}

  std::optional<Item> take() {
    std::optional<ItemOf<S>> item = this->input_.take();
    if (!item) return std::nullopt;
    if constexpr (std::is_void_v<Returned>) {
      std::invoke(fn_, std::move(*item));
      return Item();
    } else {
      return std::optional<Item>(std::in_place, std::invoke(fn_, std::move(*item)));
    }
  }

 private:
  Fn fn_;
};

template <class S, class Fn>
class FilterStage : public StreamStage<S> {
  static_assert(std::predicate<Fn&, const ItemOf<S>&>,
                "the function of streams::filter must take the stream's item by const reference, and return bool");

 public:
  FilterStage(S&& source, Fn keep) : StreamStage<S>(std::forward<S>(source)), keep_(std::move(keep)) {}

  bool advance(typename StreamInput<S>::Wait& wait, Context& cx) {
    while (this->input_.fill(wait, cx)) {
      const ItemOf<S>* item = this->input_.item();
      if (item == nullptr || std::invoke(keep_, *item)) return true;
      this->input_.take();
    }
    return false;
  }

 private:
  Fn keep_;
};

template <class S>
class TakeStage : public StreamStage<S> {
 public:
  TakeStage(S&& source, std::size_t count) : StreamStage<S>(std::forward<S>(source)), left_(count) {}

  std::optional<ItemOf<S>> take() {
    --left_;
    return this->input_.take();
  }
  bool is_spent() const noexcept { return left_ == 0; }

 private:
  std::size_t left_;
};

}  // namespace rouse::detail
