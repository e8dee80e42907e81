// Takes the place of the library's header of this name. With these values a local queue grows and shrinks, and the LIFO
// slot runs out, within the few tasks of a model. Two readings of a model's clock are equal or 1 ms apart, so each of
// the intervals below passes at random.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace rouse::detail {

inline constexpr std::uint32_t first_queue_capacity = 2;
inline constexpr std::uint32_t kept_queue_capacity = 2;
inline constexpr std::size_t batch_size = 2;
inline constexpr unsigned most_timer_batches = 1;
inline constexpr std::size_t injection_shard_count = 2;
inline constexpr unsigned most_lifo_polls = 1;

inline constexpr std::chrono::microseconds tick_length{500};
inline constexpr std::chrono::microseconds driver_delay_with_backlog{500};
inline constexpr std::chrono::microseconds clock_interval{500};
inline constexpr unsigned most_polls_between_readings = 2;
inline constexpr unsigned most_unmonitored_polls = 2;
inline constexpr std::chrono::milliseconds most_saved_reading_time{1};

inline constexpr std::chrono::milliseconds head_start{1};
inline constexpr std::chrono::microseconds longest_pause{500};
inline constexpr std::chrono::microseconds group_report_interval{500};

inline constexpr std::chrono::microseconds stuck_tick{500};
inline constexpr std::chrono::milliseconds balance_interval{1};
inline constexpr unsigned search_rounds = 2;
inline constexpr unsigned pauses_between_rounds = 1;
inline constexpr std::chrono::microseconds short_park{100};

inline constexpr std::chrono::microseconds cost_of_a_steal{500};
inline constexpr std::chrono::nanoseconds cost_of_a_stolen_task{1};
inline constexpr std::chrono::microseconds cost_of_a_contended_lock{1};
inline constexpr std::chrono::microseconds most_saved_steal_profit{0};
inline constexpr int steal_back_off_per_loss = 64;
inline constexpr std::chrono::milliseconds longest_steal_back_off{4};

inline constexpr std::chrono::milliseconds shortest_monitor_interval{1};
inline constexpr std::chrono::milliseconds longest_monitor_interval{2};
inline constexpr std::chrono::milliseconds busy_monitor_interval{3};
inline constexpr unsigned checks_before_backing_off = 2;
inline constexpr std::chrono::microseconds long_poll{500};

}  // namespace rouse::detail
