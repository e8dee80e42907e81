// Keeps a monitor's thread making its checks while they may be needed, and lets it sleep while all cores are parked.
// Any thread may call `turn_on`, `note_park` and `stop`. The rest is for the monitor's thread.
//
// A core leaves the parked state, and later reads the switch. The monitor turns the switch off, and then reads whether
// all cores are parked. All four operations are sequentially consistent, so the core or the monitor turns the switch on
// again.
#pragma once

#include <chrono>
#include <concepts>

#include <rouse/detail/core/atomics.hpp>

#include "core/parker.hpp"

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

  /// A core calls this when it parks while another core is awake. A call that comes too early to end a `sleep` only
  /// delays the next check.
  void note_park() noexcept {
    if (wakes_at_park_.load() && wakes_at_park_.exchange(false)) parker_.unpark();
  }

  /// Turns the switch off if `all_parked()` is true, and sleeps for as long as it is off. Returns true if it was off.
  template <std::predicate AllParked>
  bool wait_until_on(AllParked all_parked) noexcept {
    if (all_parked()) {
      on_.store(false);
      if (!all_parked()) on_.store(true);
    }
    const bool was_off = !on_.load();
    while (!on_.load() && !is_stopped()) parker_.park();
    return was_off;
  }

  /// Sleeps for `interval`, or until the next `note_park` if `until_park` is true.
  void sleep(std::chrono::nanoseconds interval, bool until_park = false) noexcept {
    const WakeTime deadline = steady_now() + interval;
    if (wakes_at_park_.load() != until_park) wakes_at_park_.store(until_park);
    while (!is_stopped() && parker_.park(deadline) && wakes_at_park_.load() == until_park) {
    }
  }

  bool is_stopped() const noexcept { return stopping_.load(); }

  void stop() noexcept {
    stopping_.store(true);
    parker_.unpark();
  }

 private:
  alignas(cache_line) Atomic<bool> on_{false};
  Atomic<bool> stopping_{false};
  alignas(cache_line) Parker parker_;
  Atomic<bool> wakes_at_park_{false};
};

}  // namespace rouse::detail
