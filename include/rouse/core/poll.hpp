#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>
#include <variant>

#include <rouse/core/errors.hpp>
#include <rouse/detail/core/boxed.hpp>

namespace rouse {

/// The type of `pending`.
struct Pending {};
/// The type of `ready`.
struct Ready {};

/// The answer "not yet". A future that returns `pending` promises that the context's waker will be called when there is
/// more to do.
inline constexpr Pending pending;
/// The answer of a future that has finished and returns `Poll<void>`.
inline constexpr Ready ready;

/// The type in which a result of type `T` is stored: `std::monostate` for `void`, and otherwise `T`.
template <class T>
using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// A future's answer: pending, or ready with a `T`.
template <class T = void>
class [[nodiscard("a ready Poll holds the future's only result")]] Poll {
  static_assert(!std::is_reference_v<T>, "a future cannot yield a reference: use a pointer or std::reference_wrapper");

 public:
  using Output = T;

  Poll(Pending) noexcept {}

  template <class U = T>
    requires(!std::same_as<std::remove_cvref_t<U>, Poll> && !std::same_as<std::remove_cvref_t<U>, Pending> &&
             std::convertible_to<U, T>)
  Poll(U&& value) : value_(std::in_place, std::forward<U>(value)) {}

  /// Makes a ready poll whose value is constructed in place as `T(args...)`, which keeps a large `T` off the stack.
  template <class... Args>
    requires std::constructible_from<T, Args...>
  explicit Poll(std::in_place_t, Args&&... args) : value_(std::in_place, std::forward<Args>(args)...) {}

  /// True if the future has finished.
  bool is_ready() const noexcept { return value_.has_value(); }
  /// True if the future has to be polled again.
  bool is_pending() const noexcept { return !is_ready(); }

  /// Moves the result out.
  ///
  /// Errors: throws `UsageError` if the poll is pending.
  T take() {
    if (!value_) detail::throw_usage_error("take() on a pending Poll: ask is_ready() first");
    return std::move(ready_value());
  }

  /// Not for users. The poll must be ready.
  detail::Stored<T>& stored_value() noexcept { return *value_; }
  /// Not for users. The poll must be ready.
  T& ready_value() noexcept { return detail::unbox(*value_); }

 private:
  std::optional<detail::Stored<T>> value_;
};

/// The answer of a future that gives no value: `pending` or `ready`.
template <>
class [[nodiscard("a future must not be polled again once it is ready")]] Poll<void> {
 public:
  using Output = void;

  Poll(Pending) noexcept {}
  Poll(Ready) noexcept : ready_(true) {}

  /// True if the future has finished.
  bool is_ready() const noexcept { return ready_; }
  /// True if the future has to be polled again.
  bool is_pending() const noexcept { return !ready_; }

  /// Does nothing with a ready poll, for generic code.
  ///
  /// Errors: throws `UsageError` if the poll is pending.
  void take() const {
    if (!ready_) detail::throw_usage_error("take() on a pending Poll: ask is_ready() first");
  }

 private:
  bool ready_ = false;
};

}  // namespace rouse
