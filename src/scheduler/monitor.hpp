// The monitor notices a core that is stuck in one poll, and has the other cores take over its work.
//
// Only the monitor's own thread touches a `Monitor`. It reaches the cores through their remotes, and the cores reach it
// only through `Shared::monitor_switch`. For a core without peers, all that it can do is to make the core read the
// clock.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "scheduler/shared.hpp"

namespace rouse::detail {

class Monitor {
 public:
  explicit Monitor(Shared& shared) : shared_(shared), last_polls_(shared.remotes().size()) {}

  /// Checks the cores at intervals, except while all are parked. Returns when the switch is stopped.
  void run() noexcept;

 private:
  /// The poll that a core was in, or had made last, at the last check.
  struct LastPoll {
    std::uint64_t number = 0;
    std::chrono::steady_clock::time_point first_seen = {};
  };

  void check() noexcept;
  std::chrono::nanoseconds hurried_interval() const noexcept;

  Shared& shared_;
  std::vector<LastPoll> last_polls_;
  unsigned checks_since_long_poll_ = 0;
};

}  // namespace rouse::detail
