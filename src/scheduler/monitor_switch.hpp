// Keeps a monitor's thread making its checks while they may be needed, and lets it sleep while all cores are parked.
// Any thread may call `turn_on` and `stop`. Only the monitor's thread calls `wait`.
//
// A core leaves the parked state, and later reads the switch. The monitor turns the switch off, and then reads whether
// all cores are parked. All four operations are sequentially consistent, so the core or the monitor turns the switch on
// again.
#pragma once

#include <chrono>

#include <rouse/detail/core/atomics.hpp>

#include "core/parker.hpp"
#include "scheduler/idle.hpp"

namespace rouse::detail {

class MonitorSwitch {
 public:
  /// While the switch is on, this is one load.
  [[gnu::always_inline]] void turn_on() noexcept {
    if (!on_.load()) [[unlikely]] {
      on_.store(true);
      parker_.unpark();
    }
  }

  /// Sleeps for as long as the switch is off, and then for one `interval`. Returns false after `stop`.
  bool wait(const Idle& idle, std::chrono::nanoseconds interval) noexcept {
    if (idle.all_parked()) {
      on_.store(false);
      if (!idle.all_parked()) on_.store(true);
    }
    while (!on_.load() && !stopping_.load()) parker_.park();
    const WakeTime deadline = steady_now() + interval;
    while (!stopping_.load() && parker_.park(deadline)) {
    }
    return !stopping_.load();
  }

  void stop() noexcept {
    stopping_.store(true);
    parker_.unpark();
  }

 private:
  alignas(cache_line) Atomic<bool> on_{false};
  Atomic<bool> stopping_{false};
  alignas(cache_line) Parker parker_;
};

}  // namespace rouse::detail
