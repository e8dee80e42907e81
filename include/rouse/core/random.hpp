#pragma once

#include <cstdint>

namespace rouse {

/// Returns 64 random bits, which are good for jitter and the like but not for secrets. In a simulation, the seed
/// decides the bits. Elsewhere the bits differ between threads and between processes.
std::uint64_t random();

/// Returns a random number that is at least 0 and less than `bound`, from the same source as `random()`.
///
/// Errors: throws `std::invalid_argument` if `bound` is 0.
std::uint64_t random(std::uint64_t bound);

}  // namespace rouse
