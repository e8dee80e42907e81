// Keeps a monitor's thread making its checks while they may be needed, and lets it sleep while all cores are parked.
// Any thread may call `turn_on`, `request_hurry` and `stop`. The rest is for the monitor's thread.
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

  // A core requests a hurry, which means frequent checks, while it has a task that a parked peer has not been told of.
  // The requests are only hints: one that is missed delays a check, and loses none.

  bool wants_hurry_request() const noexcept { return hurry_.load() != Hurry::requested; }
  /// Also ends a `sleep` whose `until_request` is true.
  void request_hurry() noexcept {
    if (hurry_.exchange(Hurry::requested) == Hurry::wakes_monitor) parker_.unpark();
  }
  /// Returns true if there has been a request since the last call.
  bool take_hurry_request() noexcept { return hurry_.exchange(Hurry::none) == Hurry::requested; }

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

  /// Sleeps for `interval`. If `until_request` is true, a `request_hurry` ends the sleep early.
  void sleep(std::chrono::nanoseconds interval, bool until_request = false) noexcept {
    const WakeTime deadline = steady_now() + interval;
    Hurry before = Hurry::none;
    if (until_request && !hurry_.compare_exchange_strong(before, Hurry::wakes_monitor) && before == Hurry::requested)
      return;
    while (!is_stopped() && parker_.park(deadline) && (!until_request || wants_hurry_request())) {
    }
  }

  bool is_stopped() const noexcept { return stopping_.load(); }

  void stop() noexcept {
    stopping_.store(true);
    parker_.unpark();
  }

 private:
  enum class Hurry : unsigned char { none, wakes_monitor, requested };

  alignas(cache_line) Atomic<bool> on_{false};
  Atomic<bool> stopping_{false};
  Atomic<Hurry> hurry_{Hurry::none};
  alignas(cache_line) Parker parker_;
};

}  // namespace rouse::detail
