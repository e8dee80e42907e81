#include "core/chaos.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include <rouse/core/random.hpp>
#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

#ifdef ROUSE_CHAOS

namespace {
// Relaxed, like all of this, so that a delay orders nothing that would hide a race.
constinit std::atomic<bool> chaos_is_on = false;
}  // namespace

bool turn_chaos_on() noexcept {
  chaos_is_on.store(true, std::memory_order_relaxed);
  return true;
}

// Mostly nothing, often long enough for another core to pass, and now and then long enough for it to fall asleep.
void delay_at_random() noexcept {
  if (!chaos_is_on.load(std::memory_order_relaxed)) return;
  const std::uint64_t dice = unseeded_random() % 1024;
  if (dice < 2) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  } else if (dice < 16) {
    std::this_thread::yield();
  } else if (dice < 128) {
    spin(static_cast<unsigned>(dice));
  }
}

#else

bool turn_chaos_on() noexcept { return false; }

#endif

}  // namespace rouse::detail
