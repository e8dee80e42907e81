#include "core/chaos.hpp"

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <thread>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

#ifdef ROUSE_CHAOS

namespace {

// Every access to the flag is relaxed and pairs with nothing, so that a delay adds no ordering that could hide a race.
constinit std::atomic<bool> chaos_is_on = false;

/// Each thread has a generator of its own, which is seeded differently in each thread and in each run. The function is
/// not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] std::uint64_t random_for_chaos() noexcept {
  static constinit thread_local std::optional<std::minstd_rand> generator;
  if (!generator) {
    const auto now = static_cast<std::uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
    generator.emplace(now ^ std::hash<std::thread::id>()(std::this_thread::get_id()));
  }
  return (*generator)();
}

}  // namespace

bool turn_chaos_on() noexcept {
  chaos_is_on.store(true, std::memory_order_relaxed);
  return true;
}

// Most calls do not delay at all. Some delay long enough for another thread to overtake the caller, and a few delay
// long enough for another worker to park.
void delay_at_random() noexcept {
  if (!chaos_is_on.load(std::memory_order_relaxed)) return;
  const std::uint64_t draw = random_for_chaos() % 1024;
  if (draw < 2) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  } else if (draw < 16) {
    std::this_thread::yield();
  } else if (draw < 128) {
    spin(static_cast<unsigned>(draw));
  }
}

#else

bool turn_chaos_on() noexcept { return false; }

#endif

}  // namespace rouse::detail
