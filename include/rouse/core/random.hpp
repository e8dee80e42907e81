#pragma once

#include <cstdint>

namespace rouse {
namespace detail {
std::uint64_t unseeded_random();
}

/// 64 random bits, for jitter and the like but not for secrets. In a simulation the seed decides them. Elsewhere they
/// differ between threads and between processes.
std::uint64_t random();

/// The same, from 0 up to but without `bound`. Throws `std::invalid_argument` if that is 0.
std::uint64_t random(std::uint64_t bound);

}  // namespace rouse
