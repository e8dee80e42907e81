// The scheduler's sizes and intervals. The models replace this header with small values, so that queues fill up and
// intervals pass within a few steps.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace rouse::detail {

// Queues.

/// A local queue starts small, because a core has three for each group.
inline constexpr std::uint32_t first_queue_capacity = 256;
/// A local queue that has grown past this size, which is 256 KiB, shrinks again after the burst. Smaller bursts then
/// recur without calling `malloc`.
inline constexpr std::uint32_t kept_queue_capacity = 32768;
/// The most tasks that move from one queue to another at once. They pass through an array on the stack.
inline constexpr std::size_t batch_size = 256;
/// A core fires at most this many batches of timers before it runs their tasks.
inline constexpr unsigned most_timer_batches = 8;
/// Outside threads are spread over this many shards of an injection queue, so that few of them share a lock.
inline constexpr std::size_t injection_shard_count = 32;
/// Tasks that keep waking each other get this many polls in a row from the LIFO slot, and then go to a local queue.
inline constexpr unsigned most_lifo_polls = 8;

// Ticks.

/// A busy core looks at the driver and the injection queues this often. A look costs some 300 ns.
inline constexpr std::chrono::microseconds tick_length{50};
/// A core that has events left to run puts off its next look at the driver by this much, to get them in larger batches.
inline constexpr std::chrono::microseconds driver_delay_with_backlog{200};
/// A core reads the clock about this often, so that the readings take under 1% of its time.
inline constexpr std::chrono::microseconds clock_interval{8};
/// However quick its polls are, a core reads the clock after this many.
inline constexpr unsigned most_polls_between_readings = 512;
/// A core that makes more polls than this between readings has the monitor watch it.
inline constexpr unsigned most_unmonitored_polls = 8;
/// A long poll lets the core read the clock more often afterwards, for as many readings as would fit in the poll, or in
/// this time.
inline constexpr std::chrono::milliseconds most_saved_reading_time{10};

// Sharing the time.

/// A queue that goes first keeps the core for this long, or for as long as the other queues' last poll if that is
/// longer, before it shares the time equally with them.
inline constexpr std::chrono::milliseconds head_start{1};
/// After a long poll, a queue that goes first lets the other queues run for this long at most.
inline constexpr std::chrono::microseconds longest_pause{100};
/// A core adds to a group's virtual time, which all cores share, once the group has run there for this long.
inline constexpr std::chrono::microseconds group_report_interval{200};

// Stealing and parking.

/// A busy core takes the tasks of a peer whose tick has lasted this long, and twice as long as its own last tick.
/// A shorter time would scatter the tasks whenever the kernel gives a worker's CPU to another thread.
inline constexpr std::chrono::microseconds stuck_tick{1500};
/// A busy core evens out its queues with a peer's this often. More often would move tasks out of their caches.
inline constexpr std::chrono::milliseconds balance_interval{2};
/// A searching core looks at all queues this many times before it parks, since an unpark costs several microseconds.
inline constexpr unsigned search_rounds = 8;
/// Each round takes cache lines from whoever is filling the queues. A gap of about 2 µs lets a batch build up.
inline constexpr unsigned pauses_between_rounds = 64;
/// A core that was parked for longer than this takes tasks to be rare, and searches for only one round next time.
inline constexpr std::chrono::microseconds short_park{100};

// Backing off from steals that do not pay; see `steal_back_off.hpp`.

/// What a steal costs the two cores in cache misses, and the victim in unparking the thief.
inline constexpr std::chrono::microseconds cost_of_a_steal{2};
/// A task that runs on another core takes its frame and its messages along, which is some ten cache misses.
/// A task that has not run yet is not charged.
inline constexpr std::chrono::nanoseconds cost_of_a_stolen_task{700};
/// A spin lock that is found taken costs a wait, and stands for several uses that only cost both cores a cache miss.
inline constexpr std::chrono::microseconds cost_of_a_contended_lock{3};
/// Earlier gains make up for losses of up to this much, so that one bad steal among good ones begins no back-off.
inline constexpr std::chrono::microseconds most_saved_steal_profit{10};
/// A back-off lasts this many times as long as the loss, so that such steals waste a few percent of the victim's time.
inline constexpr int steal_back_off_per_loss = 64;
/// The tasks may have begun to compute meanwhile, so a thief tries again after this time at most.
inline constexpr std::chrono::milliseconds longest_steal_back_off{2};

// The monitor.

/// The time between the monitor's checks, while a core beside a parked one uses its LIFO slot or backs off thieves.
inline constexpr std::chrono::microseconds shortest_monitor_interval{40};
/// The time between its checks while a core is parked, and there is no hurry.
inline constexpr std::chrono::milliseconds longest_monitor_interval{1};
/// The time between its checks while all cores are busy, when each check takes a CPU from a worker.
inline constexpr std::chrono::milliseconds busy_monitor_interval{3};
/// The shortest interval doubles after this many checks without a long poll. Once it has reached the longest, the
/// runtime no longer expects long polls.
inline constexpr unsigned checks_before_backing_off = 64;
/// A poll of this length sets the monitor back to its shortest interval.
inline constexpr std::chrono::microseconds long_poll{150};

}  // namespace rouse::detail
