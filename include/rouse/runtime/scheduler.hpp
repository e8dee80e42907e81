#pragma once

#include <cstddef>
#include <limits>

namespace rouse {

/// The `max_tasks` that means no limit.
inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

}  // namespace rouse
