// How the constructor of a primitive learns its caller's place, for dumps.
#pragma once

#include <concepts>
#include <cstddef>
#include <source_location>
#include <type_traits>
#include <utility>

namespace rouse::detail {

/// A constructor's last, defaulted parameter. Unlike a `source_location`, it cannot be made from braces, which would
/// make calls such as `Mutex<std::vector<std::string>>({{}})` ambiguous.
struct MadeAt {
  template <std::same_as<std::source_location> Place>
  constexpr MadeAt(Place caller) noexcept : place(caller) {}
  std::source_location place;
};

/// Stands in for `std::in_place_t` before a pack of arguments, after which no defaulted parameter can come.
struct InPlaceAt {
  constexpr InPlaceAt(std::in_place_t, std::source_location caller = std::source_location::current()) noexcept
      : place(caller) {}
  std::source_location place;
};

/// Constrains a pack of parameters so that it stays empty.
///
/// A defaulted parameter would change the type of `&channel<T>`, so `channel` and its like have two overloads. The one
/// that takes a place has a template parameter that only a call can deduce, so `&channel<T>` names only the other. The
/// other ends in empty packs, so every call prefers the first. clang 19 needs two packs to see that.
template <class T>
concept NoArgument = std::same_as<T, void>;

/// A capacity that only converts to a number, such as an atomic.
template <class T>
concept ConvertsToSize = std::convertible_to<T, std::size_t> && !std::integral<std::remove_cvref_t<T>>;

}  // namespace rouse::detail
