// The scheduler's sizes and intervals. The models replace this header with small values, so that queues fill up and
// intervals pass within a few steps.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace rouse::detail {

/// A burst of a few thousand spawns stays on its core. The ring takes 32 kB.
inline constexpr std::uint32_t local_queue_capacity = 4096;
/// The most tasks that move from one queue to another at once. They pass through an array on the stack.
inline constexpr std::size_t batch_size = 256;
/// Outside threads are spread over this many shards of the injection queue, so that few of them share a lock.
inline constexpr std::size_t injection_shard_count = 32;

/// A tick is at most this many polls, so a busy core looks at the injection queue this often. The number is a prime, so
/// that it does not fall in step with a workload.
inline constexpr unsigned polls_per_tick = 31;
/// Tasks that keep waking each other get this many polls in a row from the LIFO slot, and then go to the local queue.
inline constexpr unsigned most_lifo_polls = 8;

/// A searching core looks at all queues this many times before it parks, since an unpark costs several microseconds.
inline constexpr unsigned search_rounds = 8;
/// Each round takes cache lines from whoever is filling the queues. A gap of about 2 µs lets a batch build up.
inline constexpr unsigned pauses_between_rounds = 64;
/// A core that was parked for longer than this takes tasks to be rare, and searches for only one round next time.
inline constexpr std::chrono::microseconds short_park{100};

/// A core counts as stuck when two checks in a row find it in the same poll, so its tasks wait two intervals at most.
inline constexpr std::chrono::milliseconds monitor_interval{3};

}  // namespace rouse::detail
