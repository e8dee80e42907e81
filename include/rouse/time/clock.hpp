#pragma once

#include <chrono>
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

  static time_point now() noexcept;
};

/// A length of time, from any `std::chrono` duration. The length is rounded up, so that no timer is early. A duration
/// that is too long to count in nanoseconds means for ever, and a negative duration means zero.
class Duration {
 public:
  template <class Rep, class Period>
  constexpr Duration(std::chrono::duration<Rep, Period> length) : length_(convert(length)) {}

  constexpr Clock::duration get() const noexcept { return length_; }

  /// `start` plus this length, or `Clock::time_point::max()` if the sum would overflow.
  constexpr Clock::time_point after(Clock::time_point start) const noexcept {
    return start > Clock::time_point::max() - length_ ? Clock::time_point::max() : start + length_;
  }

 private:
  template <class Rep, class Period>
  static constexpr Clock::duration convert(std::chrono::duration<Rep, Period> length) {
    using Scale = std::ratio_divide<Period, std::nano>;
    if (length.count() <= 0) return {};
    if constexpr (std::integral<Rep> && Scale::den == 1) {
      constexpr std::uintmax_t longest = Clock::duration::max().count() / Scale::num;
      return static_cast<std::uintmax_t>(length.count()) > longest ? Clock::duration::max() : Clock::duration(length);
    } else {
      if (!(length.count() > 0)) detail::throw_usage_error("a timer was given a duration that is not a number");
      const std::chrono::duration<long double, std::nano> wide = length;
      return wide >= Clock::duration::max() ? Clock::duration::max() : std::chrono::ceil<Clock::duration>(wide);
    }
  }

  Clock::duration length_;
};

namespace detail {
void refuse_real_time_in_simulation();
}

/// A point in time, from a time point of `Clock` or of `std::chrono::steady_clock`. The system's wall clock is not
/// accepted, because it can be set. In a simulation, a time point of `steady_clock` throws `UsageError`.
class Deadline {
 public:
  template <class C, class D>
    requires std::same_as<C, Clock> || std::same_as<C, std::chrono::steady_clock>
  constexpr Deadline(std::chrono::time_point<C, D> moment) : moment_(Duration(moment.time_since_epoch()).get()) {
    if (!std::same_as<C, Clock> && !std::is_constant_evaluated()) detail::refuse_real_time_in_simulation();
  }

  constexpr Clock::time_point get() const noexcept { return moment_; }

 private:
  Clock::time_point moment_;
};

}  // namespace rouse
