#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <rouse/runtime/trace.hpp>

namespace rouse::detail {

class Probe;
class WorkerPool;

/// Switches the probes' tracing on and off, and turns their records into a `Trace`.
class Tracer {
 public:
  Tracer(WorkerPool& pool, std::size_t records) noexcept : pool_(pool), records_(records) {}

  void start();
  Trace stop();

 private:
  /// Each worker's, and then that of all other threads.
  std::vector<Probe*> probes() const;

  WorkerPool& pool_;
  const std::size_t records_;
  std::mutex mutex_;
  std::vector<std::uint64_t> first_records_;  ///< One for each probe, and none while it is off.
  std::chrono::steady_clock::time_point started_;
  std::uint64_t started_tick_ = 0;
};

}  // namespace rouse::detail
