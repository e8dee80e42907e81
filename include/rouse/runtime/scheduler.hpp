#pragma once

#include <cstddef>
#include <limits>

namespace rouse {

/// Means no limit, as a `max_tasks` or as the `attempts` of a `RetryPolicy`.
inline constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

}  // namespace rouse
