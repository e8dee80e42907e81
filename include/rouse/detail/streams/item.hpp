#pragma once

#include <optional>
#include <type_traits>

#include <rouse/core/poll.hpp>

namespace rouse::detail {

/// Finds the item's type from what a stream's `next()` gives.
template <class Output>
struct StreamItem {
  using Type = Value<Output>;
};

template <class T>
struct StreamItem<std::optional<T>> {
  using Type = T;
};

/// Takes the result of a ready poll, with `std::monostate` in place of `void`.
template <class T>
Value<T> take_as_item(Poll<T>& poll) {
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return poll.take();
  }
}

}  // namespace rouse::detail
