#pragma once

#include <cstdint>
#include <functional>

#include <rouse/rouse.hpp>

#include "support/support.hpp"

namespace rouse::test {

/// Simulates `test` with a range of seeds, half of them with spurious polls.
inline void on_seeds(std::uint64_t count, const std::function<Task<>()>& test) {
  for (std::uint64_t seed = 1; seed <= count; ++seed) {
    CAPTURE(seed);
    simulate(seed, test, {.spurious_polls = seed % 2 == 0});
  }
}

/// A program that does nothing until it is cancelled.
inline Task<> stay_up() { co_await sleep(Duration::max()); }

}  // namespace rouse::test
