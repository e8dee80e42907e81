// Only the thread that has the core touches its pacer.
#pragma once

#include <algorithm>
#include <chrono>

#include "scheduler/tuning.hpp"

namespace rouse::detail {

/// Decides how many polls a core makes between two readings of the clock, since a reading costs more than a quick poll.
///
/// The count drops at once when polls become slow. It grows again only when the readings have come more often than
/// `clock_interval` on average, so a core that has quick and slow tasks goes on reading the clock after each poll.
class ClockPacer {
 public:
  unsigned polls() const noexcept { return polls_; }

  /// `elapsed` is the time since the last reading.
  void note_reading(std::chrono::nanoseconds elapsed) noexcept {
    saved_ = std::clamp<std::chrono::nanoseconds>(saved_ + elapsed - clock_interval, {}, most_saved_reading_time);
    if (saved_ == std::chrono::nanoseconds::zero()) {
      polls_ = std::min(2 * polls_, most_polls_);
    } else if (elapsed > tick_length) {
      polls_ = 1;
    } else if (elapsed > 2 * clock_interval) {
      polls_ = std::max(static_cast<unsigned>(polls_ * clock_interval / elapsed), 1U);
    }
  }

  /// Call this at a park, since the polls that follow may be slower than those before it.
  void restart() noexcept { polls_ = 1; }
  /// A core without a monitor needs a lower limit, since nothing cuts its count short when polls become slow.
  void set_most_polls(unsigned most) noexcept { most_polls_ = most; }

 private:
  unsigned polls_ = 1;
  unsigned most_polls_ = most_polls_between_readings;
  /// The time by which recent readings have come later than `clock_interval`. The count grows only while this is zero.
  std::chrono::nanoseconds saved_ = {};
};

}  // namespace rouse::detail
