// Takes the place of the library's header of this name. With these values a local queue overflows, a tick ends and the
// LIFO slot runs out within the few tasks of a model.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace rouse::detail {

inline constexpr std::uint32_t local_queue_capacity = 4;
inline constexpr std::size_t batch_size = 2;
inline constexpr std::size_t injection_shard_count = 2;
inline constexpr unsigned polls_per_tick = 3;
inline constexpr unsigned most_lifo_polls = 1;
inline constexpr unsigned search_rounds = 2;
inline constexpr unsigned pauses_between_rounds = 1;
inline constexpr std::chrono::microseconds short_park{100};
inline constexpr std::chrono::milliseconds monitor_interval{3};

}  // namespace rouse::detail
