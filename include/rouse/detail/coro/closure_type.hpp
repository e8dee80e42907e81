// Tells the closure of a coroutine lambda from the first parameter of any other coroutine.
#pragma once

#include <type_traits>

#include <rouse/detail/core/awaited.hpp>

namespace rouse::detail {

/// The language has no trait for this, so the function looks at the name that the compiler gives the type.
template <class T>
consteval bool has_name_of_closure() noexcept {
  const char* name = signature_with<T>();
#ifdef __clang__
  return __builtin_strncmp(__builtin_strchr(name, '='), "= (lambda at ", 13) == 0;
#else
  return __builtin_strstr(name, "<lambda(") != nullptr &&
         __builtin_strcmp(name + __builtin_strlen(name) - 3, ")>]") == 0;
#endif
}

template <class T>
concept Closure = std::is_class_v<std::remove_cvref_t<T>> && has_name_of_closure<std::remove_cvref_t<T>>();

}  // namespace rouse::detail
