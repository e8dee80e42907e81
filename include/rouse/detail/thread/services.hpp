#pragma once

#include <cstddef>
#include <cstdint>

namespace rouse::detail {

// This layer only stores these pointers. The layer that defines each type is the one that uses it.
class Core;
class CoreTimers;
class Executor;
class FiberState;
class Network;
class Scheduler;
class SimulatedSystem;
class Simulation;
class Timers;
struct LocalBinding;

/// The next number of a SplitMix64 generator.
std::uint64_t split_mix(std::uint64_t& state) noexcept;

/// What code on this thread can reach without being handed it. On a plain thread every pointer is null.
struct Services {
  /// A number below `bound`, from this thread's generator.
  std::size_t random_below(std::size_t bound) noexcept { return split_mix(random_state) % bound; }

  // Whoever runs tasks on the thread sets these fields: a `Core::Guard`, or a simulation.
  Scheduler* scheduler = nullptr;     ///< Where `spawn` sends a task.
  Core* core = nullptr;               ///< The core of `scheduler` that this thread has, if it has one.
  CoreTimers* core_timers = nullptr;  ///< The timers of `core`.
  Executor* executor = nullptr;
  Simulation* simulation = nullptr;
  Timers* timers = nullptr;    ///< Null stands for the system's clock and its timers.
  Network* network = nullptr;  ///< Null stands for the system's network.
  std::uint64_t random_state = 0;
  std::uint8_t group = 0;  ///< The scheduling group of the task that is being polled, as a `GroupIndex`.

  bool is_worker = false;   ///< The thread is a worker's, although a task that blocks in place may be without `core`.
  bool may_block = false;   ///< The thread is inside a `BlockingRegion`.
  bool is_blocked = false;  ///< The thread is inside `block_until`, and runs no task until that returns.

  // A future sets one of these while it polls the futures inside it.
  FiberState* fiber = nullptr;           ///< The innermost fiber that is being polled.
  const LocalBinding* locals = nullptr;  ///< The innermost value of a `TaskLocal`.

  /// The scheduler of the `LocalRuntime` that this thread made last. It may be gone, so it is only compared.
  const Scheduler* local_scheduler = nullptr;
  SimulatedSystem* system = nullptr;  ///< A simulation sets this to the process of the task that it polls.
};

}  // namespace rouse::detail
