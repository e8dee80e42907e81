// Only the stall reporter's own thread touches it. Like the monitor, it reads the cores through their remotes.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <rouse/runtime/stall.hpp>
#include <rouse/time/clock.hpp>

#include "scheduler/shared.hpp"

namespace rouse::detail {

/// Calls `on_stall` for a poll that has run for `threshold` and is still running, with at least `gap` between calls.
class StallReporter {
 public:
  StallReporter(Shared& shared, std::function<void(const Stall&)> on_stall, Clock::duration threshold, Duration gap);

  /// Returns when `Shared::stall_switch` is stopped.
  void run() noexcept;

 private:
  /// The poll that a core was in at the last check.
  struct LastPoll {
    std::uint64_t number = 0;
    Clock::time_point first_seen = {};
    bool is_reported = false;
  };

  void check(const Remote& remote);
  void check_drains();
  void report(const Stall& stall);

  Shared& shared_;
  std::function<void(const Stall&)> on_stall_;
  Clock::duration threshold_;
  Duration gap_;
  std::vector<LastPoll> last_polls_;
  Clock::time_point next_report_;
};

}  // namespace rouse::detail
