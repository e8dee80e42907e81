#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>

namespace rouse {

/// Use this in place of `std::move` to pass on a closure, or a future or a stream that holds one, which g++ 12 would
/// otherwise refuse as a temporary inside `co_await`. A helper that takes a closure by value needs it. The caller of
/// that helper is then not checked, and must not write a lambda that has a destructor inside a `co_await`.
///
/// Where g++ 12 would refuse `value`, the result is an object of a class derived from `T`. Everywhere else, and for a
/// `final` class, the call is `std::move`. See docs/gcc-12.md.
template <std::move_constructible T>
  requires(!std::is_const_v<T>)
decltype(auto) move_named(T& value) {
  if constexpr (detail::IsRefusedAsTemporary<T> && !std::is_final_v<T>) {
    return detail::Named<T>(std::move(value));
  } else {
    return std::move(value);
  }
}

}  // namespace rouse
