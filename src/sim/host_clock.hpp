#pragma once

#include <cmath>
#include <cstdint>

#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// Converts between a simulation's true time and the time that one host sees. The arithmetic is in integers, so that
/// every machine rounds alike.
class HostClock {
 public:
  Clock::time_point reading_at(Clock::time_point time) const noexcept {
    return scale(time - set_at_, rate_, million, 0).after(reading_);
  }
  /// The earliest true time, since the clock was last set, at which the clock shows `reading`.
  Clock::time_point time_of(Clock::time_point reading) const noexcept {
    if (reading == Clock::time_point::max()) return reading;
    return reading <= reading_ ? set_at_ : scale(reading - reading_, million, rate_, rate_ - 1).after(set_at_);
  }
  double drift() const noexcept { return static_cast<double>(rate_ - million) / million; }

  void set(Clock::time_point now, Clock::time_point reading, double drift) noexcept {
    set_at_ = now;
    reading_ = reading;
    rate_ = million + std::llround(drift * million);
  }

 private:
  static constexpr std::int64_t million = 1'000'000;

  /// `(length * times + rounding) / divisor`, or for ever if that is too long.
  static Duration scale(Clock::duration length, std::int64_t times, std::int64_t divisor,
                        std::int64_t rounding) noexcept {
    if (times == divisor) return length;
    const std::int64_t whole = length.count() / divisor;
    if (whole >= Clock::duration::max().count() / times - 1) return Duration::max();
    return Clock::duration(whole * times + (length.count() % divisor * times + rounding) / divisor);
  }

  Clock::time_point set_at_;
  Clock::time_point reading_;    ///< What the clock showed at `set_at_`.
  std::int64_t rate_ = million;  ///< The clock's ticks in a million true ticks.
};

}  // namespace rouse::detail
