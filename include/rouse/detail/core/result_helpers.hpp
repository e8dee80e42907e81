#pragma once

#include <concepts>
#include <functional>
#include <system_error>
#include <type_traits>
#include <utility>

#include <rouse/core/errors.hpp>

namespace rouse {

template <class T>
class Result;

namespace detail {

template <class T>
inline constexpr bool is_result = false;
template <class T>
inline constexpr bool is_result<Result<T>> = true;

template <class E>
concept ErrorLike = std::same_as<E, std::error_code> || std::same_as<E, std::errc> || std::is_error_code_enum_v<E>;

/// Converts `error` to an error code. Throws `UsageError` if that code means success.
template <ErrorLike E>
std::error_code to_failure(E error) {
  std::error_code code;
  if constexpr (std::same_as<E, std::errc>) {
    code = std::make_error_code(error);
  } else {
    code = error;
  }
  if (!code) throw_usage_error("a failed Result needs an error, but this error code means success");
  return code;
}

/// Calls `fn`, and wraps what it returns, even `void`, in a `Result`.
template <class Fn, class... Args>
auto invoke_into_result(Fn&& fn, Args&&... args) -> Result<std::remove_cvref_t<std::invoke_result_t<Fn, Args...>>> {
  if constexpr (std::is_void_v<std::invoke_result_t<Fn, Args...>>) {
    std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...);
    return {};
  } else {
    return std::invoke(std::forward<Fn>(fn), std::forward<Args>(args)...);
  }
}

}  // namespace detail
}  // namespace rouse
