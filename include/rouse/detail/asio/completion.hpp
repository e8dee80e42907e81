// Turns the arguments of an Asio completion handler into a `Result`.
#pragma once

#include <concepts>
#include <exception>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>

#include <rouse/core/result.hpp>
#include <rouse/detail/asio/boost.hpp>

namespace rouse::detail {

/// `Args` are the decayed arguments of the handler. `Type` is `void` for no values, the value for one, and a tuple for
/// several.
template <class... Args>
struct AsioCompletion {
  using Type = std::tuple<Args...>;
  static Result<Type> result_of(Args... values) { return Result<Type>(std::in_place, std::move(values)...); }
};

template <>
struct AsioCompletion<> {
  using Type = void;
  static Result<void> result_of() noexcept { return {}; }
};

template <class T>
concept AsioFailure =
    std::same_as<T, AsioError> || std::same_as<T, std::error_code> || std::same_as<T, std::exception_ptr>;

template <class T>
  requires(!AsioFailure<T>)
struct AsioCompletion<T> {
  using Type = T;
  static Result<T> result_of(T value) { return Result<T>(std::in_place, std::move(value)); }
};

/// A first argument that is an error code becomes the result's error, and one that is an exception is thrown.
template <AsioFailure Failure, class... Values>
struct AsioCompletion<Failure, Values...> {
  using Type = std::conditional_t<(sizeof...(Values) > 1), std::tuple<Values...>,
                                  std::tuple_element_t<0, std::tuple<Values..., void>>>;

  static Result<Type> result_of(const Failure& failure, Values... values) {
    if (!failure) return Result<Type>(std::in_place, std::move(values)...);
    if constexpr (std::same_as<Failure, std::exception_ptr>) {
      std::rethrow_exception(failure);
    } else {
      return std::error_code(failure);
    }
  }
};

/// Returns true if the handler's arguments say only that the operation was cancelled.
template <class... Values>
bool is_aborted(const Values&...) noexcept {
  return false;
}

template <AsioFailure Failure, class... Values>
bool is_aborted(const Failure& failure, const Values&...) noexcept {
  if (!failure) return false;
  if constexpr (std::same_as<Failure, std::exception_ptr>) {
    try {
      std::rethrow_exception(failure);
    } catch (const boost::system::system_error& error) {
      return is_aborted(error.code());
    } catch (...) {
      return false;
    }
  } else {
    return AsioError(failure) == boost::system::errc::operation_canceled;
  }
}

}  // namespace rouse::detail
