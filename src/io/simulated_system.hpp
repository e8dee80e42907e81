#pragma once

#include <memory>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

class FileSystem;
class SignalTable;

/// What a simulation puts in the place of the kernel, apart from its `Network`.
class SimulatedSystem {
 public:
  virtual std::shared_ptr<SignalTable> signal_table() = 0;
  virtual FileSystem& file_system() noexcept = 0;
  /// A pointer to this object, which keeps it alive even after the simulation has ended.
  virtual std::shared_ptr<SimulatedSystem> share() noexcept = 0;

 protected:
  ~SimulatedSystem() = default;
};

/// Null outside a simulation.
inline SimulatedSystem* simulated_system() noexcept { return thread_context().services.system; }

}  // namespace rouse::detail
