#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <rouse/runtime/trace.hpp>

namespace rouse::detail {

class Probe;
class Shared;

/// Switches the probes' tracing on and off, and turns their records into a `Trace`. Any thread may call it.
class Tracer {
 public:
  Tracer(Shared& shared, std::size_t records) noexcept : shared_(shared), records_(records) {}

  void start();
  Trace stop();

 private:
  /// The probe of each core, and then the probe of the outside threads.
  std::vector<Probe*> probes() const;

  Shared& shared_;
  const std::size_t records_;
  std::mutex mutex_;
  /// Where the trace begins in each probe's ring. Empty while tracing is off.
  std::vector<std::uint64_t> first_records_;
  std::chrono::steady_clock::time_point started_;
  std::uint64_t started_tick_ = 0;
};

}  // namespace rouse::detail
