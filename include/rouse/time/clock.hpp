#pragma once

#include <chrono>
#include <compare>
#include <concepts>
#include <cstdint>
#include <ratio>
#include <type_traits>

#include <rouse/core/errors.hpp>

namespace rouse {

/// The clock of all timers. It gives the time of `std::chrono::steady_clock`, unless the executor supplies another
/// clock, as a simulation does.
struct Clock {
  using duration = std::chrono::nanoseconds;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<Clock>;
  static constexpr bool is_steady = true;

  /// The time now.
  static time_point now() noexcept;
};

class Duration;

namespace detail {

/// A duration of `std::chrono`, or a `Duration`.
template <class T>
concept Length = std::derived_from<T, std::chrono::duration<typename T::rep, typename T::period>>;

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// The operands of one of `Duration`'s operators. Each operator takes their exact types, so that it is a better match
/// than the operator of `std::chrono`, which may overflow.
template <class A, class B>
concept DurationOperands = (std::same_as<A, Duration> && Length<B>) || (Length<A> && std::same_as<B, Duration>);

}  // namespace detail

/// A length of time, from any `std::chrono` duration. The length is rounded up, so that no timer is early. A duration
/// that is too long to count in nanoseconds means for ever, and a negative duration means zero.
///
/// A `Duration` is a `std::chrono::nanoseconds`, and goes wherever that does. Its own operators saturate at zero and at
/// for ever, and for ever stays for ever.
// A conversion operator would not do, because `duration_cast` and other function templates would not see it.
class Duration : public Clock::duration {
  using Wide = std::chrono::duration<long double, std::nano>;

  // This comes before its uses, since clang otherwise cannot call it in a constant expression.
  template <class Rep, class Period>
  static constexpr Clock::duration convert(std::chrono::duration<Rep, Period> length) {
    using Scale = std::ratio_divide<Period, std::nano>;
    if (length.count() <= 0) return {};
    if constexpr (std::integral<Rep> && Scale::den == 1) {
      constexpr std::uintmax_t longest = Clock::duration::max().count() / Scale::num;
      return static_cast<std::uintmax_t>(length.count()) > longest ? Clock::duration::max() : Clock::duration(length);
    } else {
      if (!(length.count() > 0)) detail::throw_usage_error("a timer was given a duration that is not a number");
      const Wide wide = length;
      return wide >= Clock::duration::max() ? Clock::duration::max() : std::chrono::ceil<Clock::duration>(wide);
    }
  }

  /// Orders lengths as the `Duration`s that they convert to, except that a negative length is less than zero.
  template <class Rep, class Period>
  static constexpr rep rank(std::chrono::duration<Rep, Period> length) {
    return length < length.zero() ? -1 : convert(length).count();
  }

 public:
  // A default constructor would make `f({})` ambiguous where a user has overloaded `f` for a `Duration`.
  /// Converts any `std::chrono` duration.
  ///
  /// Errors: throws `UsageError` for a floating-point length that is not a number.
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> length) : duration(convert(length)) {}

  /// For ever.
  static constexpr Duration max() noexcept { return duration::max(); }
  /// The same as `zero`.
  static constexpr Duration min() noexcept { return zero(); }
  /// No time at all.
  static constexpr Duration zero() noexcept { return duration::zero(); }

  /// The length as plain `std::chrono::nanoseconds`.
  constexpr Clock::duration get() const noexcept { return *this; }

  /// The length in another unit, as in `as<std::chrono::milliseconds>()`. A whole number is rounded up. For ever, and a
  /// length that `To` cannot hold, give `To::max()`.
  template <detail::Length To>
  constexpr To as() const noexcept {
    if (*this == max() || Wide(*this) >= Wide(To::max())) return To::max();
    if constexpr (std::same_as<To, Duration> || std::floating_point<typename To::rep>) {
      return *this;
    } else {
      return std::chrono::ceil<To>(Wide(*this));
    }
  }

  /// `start` plus this length, or `Clock::time_point::max()` if the sum would overflow.
  constexpr Clock::time_point after(Clock::time_point start) const noexcept {
    return start > Clock::time_point::max() - get() ? Clock::time_point::max() : start + get();
  }

  template <class A, class B>
    requires detail::DurationOperands<A, B>
  friend constexpr bool operator==(A a, B b) {
    return rank(a) == rank(b);
  }
  template <class A, class B>
    requires detail::DurationOperands<A, B>
  friend constexpr std::strong_ordering operator<=>(A a, B b) {
    return rank(a) <=> rank(b);
  }

  template <class A, class B>
    requires detail::DurationOperands<A, B>
  friend constexpr Duration operator+(A a, B b) {
    return a == max() || b == max() ? max() : Duration(Wide(a) + Wide(b));
  }
  template <class A, class B>
    requires detail::DurationOperands<A, B>
  friend constexpr Duration operator-(A a, B b) {
    return a == max() && b != max() ? max() : Duration(Wide(a) - Wide(b));
  }
  template <std::same_as<Duration> D, detail::Arithmetic Number>
  friend constexpr Duration operator*(D length, Number factor) {
    return length == max() && factor > 0 ? max() : Duration(Wide(length) * factor);
  }
  template <detail::Arithmetic Number, std::same_as<Duration> D>
  friend constexpr Duration operator*(Number factor, D length) {
    return length * factor;
  }
  template <std::same_as<Duration> D, detail::Arithmetic Number>
  friend constexpr Duration operator/(D length, Number divisor) {
    return length == max() && divisor > 0 ? max() : Duration(Wide(length) / divisor);
  }

  // These hide the members of `nanoseconds`, which could overflow or make the length negative. They are templates so
  // that they do not clash with a user's own operators.
  constexpr Duration& operator+=(detail::Length auto other) { return *this = *this + other; }
  constexpr Duration& operator-=(detail::Length auto other) { return *this = *this - other; }
  constexpr Duration& operator*=(detail::Arithmetic auto factor) { return *this = *this * factor; }
  constexpr Duration& operator/=(detail::Arithmetic auto divisor) { return *this = *this / divisor; }
  template <class = void>
  void operator++() = delete;
  template <class = void>
  void operator--() = delete;

  /// A time point of any clock plus a `Duration` is the clock's last time point if the sum would overflow.
  template <class C, std::convertible_to<duration> Unit, std::same_as<Duration> D>
  friend constexpr std::chrono::time_point<C, duration> operator+(std::chrono::time_point<C, Unit> start, D length) {
    const Clock::time_point end = length.after(Clock::time_point(start.time_since_epoch()));
    return std::chrono::time_point<C, duration>(end.time_since_epoch());
  }
  template <std::same_as<Duration> D, class C, std::convertible_to<duration> Unit>
  friend constexpr std::chrono::time_point<C, duration> operator+(D length, std::chrono::time_point<C, Unit> start) {
    return start + length;
  }
  template <class C, std::same_as<Duration> D>
  friend constexpr auto& operator+=(std::chrono::time_point<C, duration>& moment, D length) {
    return moment = moment + length;
  }
};

namespace detail {
void refuse_real_time_in_simulation();
}

/// A point in time, from a time point of `Clock` or of `std::chrono::steady_clock`. The system's wall clock is not
/// accepted, because it can be set.
///
/// Errors: in a simulation, a time point of `steady_clock` throws `UsageError`.
class Deadline {
 public:
  template <class C, class D>
    requires std::same_as<C, Clock> || std::same_as<C, std::chrono::steady_clock>
  constexpr Deadline(std::chrono::time_point<C, D> moment) : moment_(Duration(moment.time_since_epoch()).get()) {
    if (!std::same_as<C, Clock> && !std::is_constant_evaluated()) detail::refuse_real_time_in_simulation();
  }

  /// The point in time, on `Clock`.
  constexpr Clock::time_point get() const noexcept { return moment_; }

 private:
  Clock::time_point moment_;
};

}  // namespace rouse

// A `Duration` and some durations convert both ways, which would give them another common type, or none.
template <class Rep, class Period>
struct std::common_type<rouse::Duration, std::chrono::duration<Rep, Period>> : std::type_identity<rouse::Duration> {};
template <class Rep, class Period>
struct std::common_type<std::chrono::duration<Rep, Period>, rouse::Duration> : std::type_identity<rouse::Duration> {};
