#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace rouse {

/// One worker's figures. The counts are since the runtime started.
struct WorkerMetrics {
  std::uint64_t polls = 0;
  std::uint64_t steals = 0;  ///< How many tasks the worker has taken from other workers.
  std::uint64_t parks = 0;   ///< How often the worker has parked.
  std::size_t queue_depth = 0;
  std::chrono::nanoseconds busy_time = {};  ///< How long the worker has not been parked, up to this moment.
};

/// One scheduling group's figures.
struct GroupMetrics {
  std::string name;
  unsigned shares = 0;
  std::size_t queue_depth = 0;             ///< How many of the group's tasks are ready and wait for a worker.
  std::chrono::nanoseconds run_time = {};  ///< How long the workers have spent on the group's tasks.
};

/// The pool behind `spawn_blocking`, at this moment.
struct BlockingMetrics {
  std::size_t threads = 0;
  std::size_t running = 0;  ///< How many calls are running, abandoned calls included.
  std::size_t queued = 0;
};

/// Where a runtime runs the reads and writes of files that have to wait.
enum class FileBackend : unsigned char {
  undecided,  ///< No call has needed a ring yet, so the kernel has not been asked for one.
  io_uring,
  blocking_pool,  ///< The kernel has refused a ring, or `use_io_uring` is off, or the library was built without it.
};

/// The calls of files that have had to wait. `BlockingMetrics` counts those of them that run on the blocking pool.
struct FileMetrics {
  FileBackend backend = FileBackend::undecided;
  std::uint64_t ring_calls = 0;        ///< How many calls io_uring has taken since the runtime started.
  std::size_t ring_calls_running = 0;  ///< How many of those have not been completed.
  std::size_t ring_calls_queued = 0;   ///< How many calls wait for room in a full ring.
};

/// Lengths of time, counted in buckets that double from 256 ns to 2 s.
struct Histogram {
  static constexpr std::size_t bounded_buckets = 24;
  /// The longest time that a bucket counts. The last bucket has no bound.
  static constexpr std::chrono::nanoseconds bound(std::size_t bucket) noexcept {
    return std::chrono::nanoseconds(std::int64_t{256} << bucket);
  }

  std::array<std::uint64_t, bounded_buckets + 1> counts = {};
  std::chrono::nanoseconds sum = {};
};

/// What `Runtime::metrics` gives. Each figure is read at a slightly different moment.
struct Metrics {
  std::uint64_t tasks_spawned = 0;
  std::uint64_t tasks_alive = 0;
  std::uint64_t tasks_cancelled = 0;  ///< How many tasks have ended without a result.
  std::size_t injection_queue_depth = 0;
  std::size_t timers = 0;   ///< The armed timers of the whole process, since all runtimes share one timer thread.
  std::size_t sockets = 0;  ///< How many descriptors are registered with the reactor.
  BlockingMetrics blocking;
  std::vector<WorkerMetrics> workers;
  std::optional<Histogram> poll_time;  ///< How long polls took. Present only with `RuntimeOptions::histograms`.
  /// The time from a task's spawn or wake to its poll. Present only with `RuntimeOptions::histograms`.
  std::optional<Histogram> wake_delay;
  std::vector<GroupMetrics> groups;  ///< The default group comes first, and the others in the order of their making.
  /// How many futures were destroyed while they needed draining, and were drained there and then.
  std::uint64_t undrained_futures = 0;
  std::size_t blocked_in_place = 0;  ///< How many threads are inside `block_in_place`, or wait for such a drain.
  FileMetrics files;
};

}  // namespace rouse
