#pragma once

#include <cstdint>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {

/// The source of a simulation's random choices. The standard distributions are not used, since they differ between
/// standard libraries. Never draw twice in one expression, because compilers evaluate operands in different orders.
class RandomGenerator {
 public:
  explicit RandomGenerator(std::uint64_t seed) noexcept : state_(seed) {}

  std::uint64_t bits() noexcept { return split_mix(state_); }
  std::uint64_t below(std::uint64_t bound) noexcept { return bits() % bound; }
  bool one_in(std::uint64_t count) noexcept { return below(count) == 0; }
  bool chance(double probability) noexcept { return static_cast<double>(bits() >> 11) < probability * 0x1p53; }
  Duration up_to(Duration longest) noexcept {
    return Clock::duration(below(static_cast<std::uint64_t>(longest.get().count()) + 1));
  }

 private:
  std::uint64_t state_;
};

}  // namespace rouse::detail
