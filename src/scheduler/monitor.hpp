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
  explicit Monitor(Shared& shared) : shared_(shared), polls_at_last_check_(shared.remotes().size()) {}

  /// Checks the cores at intervals, except while all are parked. Returns when the switch is stopped.
  void run() noexcept;

 private:
  void check() noexcept;
  std::chrono::nanoseconds interval() const noexcept;

  Shared& shared_;
  std::vector<std::uint64_t> polls_at_last_check_;  ///< How many polls each core had begun.
  unsigned checks_since_long_poll_ = 0;
};

}  // namespace rouse::detail
