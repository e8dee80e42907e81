#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

#include <rouse/core/errors.hpp>
#include <rouse/core/poll.hpp>
#include <rouse/detail/core/lifetime.hpp>
#include <rouse/detail/core/result_helpers.hpp>

namespace rouse {

/// A value or an error code, shaped like `std::expected<T, std::error_code>`. Every way to reach the value of a failed
/// result throws `std::system_error`.
template <class T = void>
class [[nodiscard("this may be an error: test it, or call value() to have it thrown")]] Result {
 public:
  using value_type = T;
  using error_type = std::error_code;

  Result()
    requires std::default_initializable<T>
      : value_(std::in_place) {}

  template <class U = T>
    requires(!std::same_as<std::remove_cvref_t<U>, Result> && !detail::ErrorLike<std::remove_cvref_t<U>> &&
             std::convertible_to<U, T>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  /// Makes a result that holds a value, even where `T` is itself an error code.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  explicit Result(std::in_place_t, Args&&... args) : value_(std::in_place, std::forward<Args>(args)...) {}

  /// Makes a failed result from a `std::error_code`, an `Errc` or a `std::errc`.
  ///
  /// Errors: throws `UsageError` for the code 0, which means success.
  template <detail::ErrorLike E>
  Result(E error) : code_(detail::to_failure(error).value()), category_(&detail::to_failure(error).category()) {}

  /// True unless the result has failed. So is the conversion to `bool`.
  bool has_value() const noexcept { return value_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }

  /// Returns the error, or the empty error code if the result holds a value.
  std::error_code error() const noexcept {
    return has_value() ? std::error_code() : std::error_code(code_, *category_);
  }

  /// Returns the value, as `*` and `->` do.
  ///
  /// Errors: throws `std::system_error` if the result has failed.
  T& value() & ROUSE_LIFETIMEBOUND { return checked(*this); }
  const T& value() const& ROUSE_LIFETIMEBOUND { return checked(*this); }
  T&& value() && ROUSE_LIFETIMEBOUND { return std::move(checked(*this)); }

  T& operator*() & ROUSE_LIFETIMEBOUND { return value(); }
  const T& operator*() const& ROUSE_LIFETIMEBOUND { return value(); }
  T&& operator*() && ROUSE_LIFETIMEBOUND { return std::move(value()); }
  T* operator->() { return std::addressof(value()); }
  const T* operator->() const { return std::addressof(value()); }

  /// Returns the value, or `fallback` if the result has failed.
  template <std::convertible_to<T> U = T>
  T value_or(U&& fallback) const& {
    return value_.value_or(std::forward<U>(fallback));
  }
  template <std::convertible_to<T> U = T>
  T value_or(U&& fallback) && {
    return std::move(value_).value_or(std::forward<U>(fallback));
  }

  /// Returns `fn(value)`, which must be a `Result`.
  ///
  /// Errors: this result's, in which case `fn` is not called, or else that of `fn`.
  template <std::invocable<T> Fn>
  std::invoke_result_t<Fn, T> and_then(Fn&& fn) && {
    if (!has_value()) return error();
    return std::invoke(std::forward<Fn>(fn), std::move(*value_));
  }
  template <std::invocable<const T&> Fn>
  std::invoke_result_t<Fn, const T&> and_then(Fn&& fn) const& {
    if (!has_value()) return error();
    return std::invoke(std::forward<Fn>(fn), *value_);
  }

  /// Returns a `Result` that holds `fn(value)`.
  ///
  /// Errors: this result's, in which case `fn` is not called.
  template <std::invocable<T> Fn>
  auto transform(Fn&& fn) && {
    return std::move(*this).and_then(
        [&](T&& value) { return detail::invoke_into_result(std::forward<Fn>(fn), std::move(value)); });
  }
  template <std::invocable<const T&> Fn>
  auto transform(Fn&& fn) const& {
    return and_then([&](const T& value) { return detail::invoke_into_result(std::forward<Fn>(fn), value); });
  }

  /// Returns this result if it holds a value, and otherwise `fn(error)`.
  ///
  /// Errors: that of `fn`.
  template <std::invocable<std::error_code> Fn>
  Result or_else(Fn&& fn) && {
    if (has_value()) return std::move(*this);
    return std::invoke(std::forward<Fn>(fn), error());
  }
  template <std::invocable<std::error_code> Fn>
  Result or_else(Fn&& fn) const& {
    return Result(*this).or_else(std::forward<Fn>(fn));
  }

  friend bool operator==(const Result& a, const Result& b)
    requires std::equality_comparable<T>
  {
    return a.value_ == b.value_ && a.error() == b.error();
  }

 private:
  static auto& checked(auto& self) {
    if (!self.has_value()) detail::throw_system_error(self.error());
    return *self.value_;
  }

  std::optional<T> value_;
  // The error is kept in two parts, because std::error_code's default constructor calls into the standard library.
  int code_ = 0;
  const std::error_category* category_ = nullptr;
};

/// Success or an error code. A default-constructed result is a success.
template <>
class [[nodiscard("this may be an error: test it, or call value() to have it thrown")]] Result<void> {
 public:
  using value_type = void;
  using error_type = std::error_code;

  Result() noexcept = default;
  /// Makes a successful result, for generic code that has a `Value<void>`.
  explicit Result(std::in_place_t, std::monostate = {}) noexcept {}

  /// Makes a failed result, as for `Result<T>`.
  template <detail::ErrorLike E>
  Result(E error) : code_(detail::to_failure(error).value()), category_(&detail::to_failure(error).category()) {}

  /// True unless the result has failed. So is the conversion to `bool`.
  bool has_value() const noexcept { return code_ == 0; }
  explicit operator bool() const noexcept { return has_value(); }
  /// Returns the error, or the empty error code after a success.
  std::error_code error() const noexcept {
    return has_value() ? std::error_code() : std::error_code(static_cast<int>(code_), *category_);
  }

  /// Does nothing after a success, and neither does `*`.
  ///
  /// Errors: throws `std::system_error` if the result has failed.
  void value() const {
    if (!has_value()) detail::throw_system_error(error());
  }
  void operator*() const { value(); }

  /// Returns `fn()`, which must be a `Result`.
  ///
  /// Errors: this result's, in which case `fn` is not called, or else that of `fn`.
  template <std::invocable Fn>
  std::invoke_result_t<Fn> and_then(Fn&& fn) const {
    if (!has_value()) return error();
    return std::invoke(std::forward<Fn>(fn));
  }
  /// Returns a `Result` that holds `fn()`.
  ///
  /// Errors: this result's, in which case `fn` is not called.
  template <std::invocable Fn>
  auto transform(Fn&& fn) const {
    return and_then([&] { return detail::invoke_into_result(std::forward<Fn>(fn)); });
  }
  /// Returns a success if this result is one, and otherwise `fn(error)`.
  ///
  /// Errors: that of `fn`.
  template <std::invocable<std::error_code> Fn>
  Result or_else(Fn&& fn) const {
    if (has_value()) return {};
    return std::invoke(std::forward<Fn>(fn), error());
  }

  friend bool operator==(const Result& a, const Result& b) noexcept { return a.error() == b.error(); }

 private:
  // An int would leave padding. g++ would then copy a result through the stack, with a wide load that stalls the CPU.
  std::intptr_t code_ = 0;
  const std::error_category* category_ = nullptr;
};

}  // namespace rouse
