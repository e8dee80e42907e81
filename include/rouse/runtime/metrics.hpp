#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rouse {

/// Counts since the runtime started.
struct WorkerMetrics {
  std::uint64_t polls = 0;
  std::uint64_t steals = 0;  ///< Tasks that it took from other workers.
  std::uint64_t parks = 0;   ///< Times that it went to sleep.
};

/// The pool behind `spawn_blocking`, at this moment.
struct BlockingMetrics {
  std::size_t threads = 0;
  std::size_t running = 0;  ///< Calls, abandoned ones included.
  std::size_t queued = 0;
};

/// Each figure is read at a slightly different moment.
struct Metrics {
  std::uint64_t tasks_spawned = 0;
  std::uint64_t tasks_alive = 0;
  std::size_t sockets = 0;  ///< The descriptors that the reactor watches.
  BlockingMetrics blocking;
  std::vector<WorkerMetrics> workers;
};

}  // namespace rouse
