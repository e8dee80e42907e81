#pragma once

#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rouse/core/poll.hpp>

namespace rouse::detail {

template <class T>
inline constexpr bool is_poll = false;
template <class T>
inline constexpr bool is_poll<Poll<T>> = true;

template <class T>
concept AnyPoll = is_poll<T>;

// These two let generic code treat `void` like any other result.

/// The value of a ready poll, to be moved from.
template <class T>
decltype(auto) take_value(Poll<T>& poll) noexcept {
  if constexpr (std::is_void_v<T>) {
    return std::monostate();
  } else {
    return std::move(poll.ready_value());
  }
}

template <class T>
Poll<T> ready_with([[maybe_unused]] Value<T>&& value) {
  if constexpr (std::is_void_v<T>) {
    return ready;
  } else {
    return std::move(value);
  }
}

/// A ready poll of a `std::optional` that holds `T(args...)`, such as the answer of a drain that has finished after
/// all.
template <class T, class... Args>
Poll<std::optional<Value<T>>> ready_with_some(Args&&... args) {
  return Poll<std::optional<Value<T>>>(std::in_place, std::in_place, std::forward<Args>(args)...);
}

/// The type of a combinator's `F&&` argument, which it will move from.
template <class F>
struct Owned {
  static_assert(!std::is_lvalue_reference_v<F>,
                "a combinator owns its futures: pass std::move(future), or rouse::borrow(future) to keep it");
  using Type = std::remove_cvref_t<F>;
};

}  // namespace rouse::detail
