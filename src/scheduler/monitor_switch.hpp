// Keeps the watch ticking while a worker might be sitting on tasks, and lets it sleep while all workers do.
//
// A worker stops being a sleeper and later reads the switch; the watch turns the switch off and then reads whether all
// are asleep. All four are sequentially consistent, so one of them turns it on again.
#pragma once

#include <rouse/detail/core/atomics.hpp>

#include "core/parker.hpp"

namespace rouse::detail {

class WatchSwitch {
 public:
  /// For a worker that has just put a task where only it is sure to look.
  [[gnu::always_inline]] void turn_on() noexcept {
    if (!on_.load()) [[unlikely]] {
      on_.store(true);
      watch_.unpark();
    }
  }

  /// For the watch: waits until `next_tick`, and before that for as long as it is off. False if it is time to stop.
  template <class AllAsleep, class NextTick>
  bool wait(AllAsleep all_asleep, NextTick next_tick) noexcept {
    if (all_asleep()) {
      on_.store(false);
      if (!all_asleep()) on_.store(true);
    }
    while (!on_.load() && !stopping_.load()) watch_.park();
    const WakeTime deadline = next_tick();
    while (!stopping_.load() && watch_.park(deadline)) {
    }
    return !stopping_.load();
  }

  void stop() noexcept {
    stopping_.store(true);
    watch_.unpark();
  }

 private:
  alignas(cache_line) Atomic<bool> on_{false};
  Atomic<bool> stopping_{false};
  alignas(cache_line) Parker watch_;
};

}  // namespace rouse::detail
