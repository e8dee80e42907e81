// Helpers for generic code that polls futures of any type.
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

// `take_value` and `ready_with` let generic code treat `void` like any other result.

/// Returns the value of a ready poll, for the caller to move from.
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

/// Returns a ready poll of a `std::optional` that holds `T(args...)`. A drain gives such an answer when its future has
/// finished in spite of the cancellation.
template <class T, class... Args>
Poll<std::optional<Value<T>>> ready_with_some(Args&&... args) {
  return Poll<std::optional<Value<T>>>(std::in_place, std::in_place, std::forward<Args>(args)...);
}

/// Gives the type in which a combinator keeps its `F&&` argument, and refuses an lvalue, which the combinator could not
/// move from.
template <class F>
struct Owned {
  static_assert(!std::is_lvalue_reference_v<F>,
                "a combinator owns its futures: pass std::move(future), or rouse::borrow(future) to keep it");
  using Type = std::remove_cvref_t<F>;
};

}  // namespace rouse::detail
