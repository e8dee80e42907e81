#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include <rouse/detail/sim/simulation_run.hpp>
#include <rouse/observe/dump.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/sim/timeline.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {

/// How a simulation picks the next task.
enum class Strategy {
  mixed,    ///< The seed picks one of the other two strategies.
  uniform,  ///< Each runnable task is as likely as any other.
  /// Tasks have random priorities, which change at a few random steps. This finds bugs that appear only when a task is
  /// held back for long.
  pct,
};

/// The behaviour of the simulated network. Delays, short reads and short writes always happen. The three chances are
/// from 0 to 1.
struct NetworkOptions {
  Duration longest_delay = std::chrono::milliseconds(1);
  double refusals = 0;  ///< The chance that a `connect` is refused although a socket listens.
  double stalls = 0;    ///< The chance that a `connect` or a write is held up, for up to `longest_stall`.
  double resets = 0;    ///< The chance that a write resets the connection, before or after its bytes have arrived.
  Duration longest_stall = std::chrono::minutes(1);
  std::size_t window = std::size_t{64} * 1024;  ///< A writer waits while this many bytes are unread.
};

/// The options of a simulation.
struct SimOptions {
  Strategy strategy = Strategy::mixed;
  /// After this many polls the simulation throws `Livelock`.
  std::uint64_t max_steps = 10'000'000;
  /// Now and then polls a task that nobody woke. Every future must tolerate such a poll.
  bool spurious_polls = false;
  NetworkOptions network = {};
  /// Gets the exceptions that nobody awaits. By default the first such exception ends the simulation, and `simulate`
  /// throws it.
  ExceptionHandler on_unhandled_exception = {};
  /// Gets the timeline of the run, whether the run fails or not.
  Timeline* timeline = nullptr;
  /// Makes the run throw `Deadlock` if tasks wait for each other in a cycle that no timeout or `select` can end, even
  /// while other tasks go on. A cycle that the root task waits for is reported at once. Any other is reported after
  /// 10,000 steps, or when its process is stopped, unless the program has broken it by then by cancelling one of its
  /// tasks.
  bool report_cycles = true;
  /// Lets other tasks run inside a call of `Notify::wait`, as other workers can. That finds a wake that is lost between
  /// a test and the call. No `std::mutex` that another task needs may be held during the call, or the thread hangs.
  bool preempt_at_notify_wait = false;
};

/// A simulation could not come to its end. `what()` has each task's async stack.
class Stuck : public std::runtime_error {
 public:
  /// Not for users.
  Stuck(const std::string& cause, Dump tasks);
  /// The tasks, as they were when the simulation gave up.
  const Dump& dump() const noexcept { return *dump_; }

 private:
  std::shared_ptr<const Dump> dump_;
};

/// Tasks wait for each other in a cycle, or every task waits and no timer is set.
class Deadlock final : public Stuck {
 public:
  using Stuck::Stuck;
};

/// The simulation has taken `max_steps` steps, and has not ended.
class Livelock final : public Stuck {
 public:
  using Stuck::Stuck;
};

/// Runs `work`, and all that it spawns, on this thread, with virtual time, and a network and a disk in memory. The seed
/// decides every choice, so the same seed gives the same run. When `work` ends, the other tasks are cancelled and
/// drained. `simulate` returns the result of `work`. If the environment has `ROUSE_TIMELINE=PATH`, the run writes its
/// timeline to `PATH.txt` and `PATH.json`. Once a run has failed, later runs write to `PATH-2`, and so on.
///
/// A blocking call runs on this thread too, so the call must not wait for a task. If the simulation is stuck while a
/// task waits in place, in a destructor's drain or in `block_on`, it may be unable to throw. It then prints the dump
/// and aborts.
///
/// Errors: throws the exception of `work`, or `Deadlock` or `Livelock`. Throws `std::invalid_argument` for senseless
/// options.
template <Work W>
WorkOutput<W> simulate(std::uint64_t seed, W&& work, const SimOptions& options = {},
                       std::source_location place = std::source_location::current()) {
  return detail::SimulationRun(seed, options).run(std::forward<W>(work), place);
}
/// Not for users. Refuses an argument that is not a future.
template <int = 0>
void simulate(std::uint64_t, detail::NotWork, const SimOptions& = {});

/// The seed of the simulation that this thread is running, if any.
std::optional<std::uint64_t> simulation_seed() noexcept;

}  // namespace rouse
