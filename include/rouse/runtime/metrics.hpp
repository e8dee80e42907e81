#pragma once

#include <cstdint>
#include <vector>

namespace rouse {

/// Counts since the runtime started.
struct WorkerMetrics {
  std::uint64_t polls = 0;
  std::uint64_t steals = 0;  ///< Tasks that it took from other workers.
  std::uint64_t parks = 0;   ///< Times that it went to sleep.
};

/// Each figure is read at a slightly different moment.
struct Metrics {
  std::uint64_t tasks_spawned = 0;
  std::uint64_t tasks_alive = 0;
  std::vector<WorkerMetrics> workers;
};

}  // namespace rouse
