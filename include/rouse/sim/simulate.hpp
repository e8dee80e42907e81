#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/observe/dump.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {

/// How a simulation picks the next task.
enum class Strategy {
  mixed,    ///< The seed picks one of the other two.
  uniform,  ///< Each runnable task is as likely as any other.
  pct,      ///< Random priorities, which change at a few random steps. It finds bugs that need a task held back long.
};

/// The simulated network. Delays, and short reads and writes, are always there. The three chances are from 0 to 1.
struct NetworkOptions {
  Duration longest_delay = std::chrono::milliseconds(1);
  double refusals = 0;  ///< That a `connect` is refused although somebody listens.
  double stalls = 0;    ///< That a `connect` or a write is held up, for up to `longest_stall`.
  double resets = 0;    ///< That a write resets the connection, before or after its bytes have arrived.
  Duration longest_stall = std::chrono::minutes(1);
  std::size_t window = std::size_t{64} * 1024;  ///< A writer waits while this many bytes are unread.
};

/// What a simulation takes beside its seed.
struct SimOptions {
  Strategy strategy = Strategy::mixed;
  /// After this many polls it throws `Livelock`.
  std::uint64_t max_steps = 10'000'000;
  /// Now and then polls a task that nobody woke, which any future must bear.
  bool spurious_polls = false;
  NetworkOptions network = {};
  /// Gets the exceptions that nobody awaits. By default the first ends the simulation, and comes out of it.
  ExceptionHandler on_unhandled_exception = {};
};

/// A simulation could not come to its end. `what()` has each task's async stack.
class Stuck : public std::runtime_error {
 public:
  Stuck(const std::string& cause, Dump tasks);
  const Dump& dump() const noexcept { return *dump_; }

 private:
  std::shared_ptr<const Dump> dump_;
};

/// Every task waits, and no timer is set.
class Deadlock final : public Stuck {
 public:
  using Stuck::Stuck;
};

/// It has taken `max_steps`.
class Livelock final : public Stuck {
 public:
  using Stuck::Stuck;
};

namespace detail {

/// Counts the moments at which the future under test could be cancelled, and picks one.
struct CancelPlan {
  bool is_now() noexcept { return ++moments == chosen; }

  std::uint64_t chosen = 0;  ///< None.
  std::uint64_t moments = 0;
  bool has_subject = false;  ///< An `under_test` has been polled.
};

/// While it lives, this thread runs a simulation.
class SimulationRun {
 public:
  SimulationRun(std::uint64_t seed, const SimOptions& options, CancelPlan* plan = nullptr);
  SimulationRun(const SimulationRun&) = delete;
  SimulationRun& operator=(const SimulationRun&) = delete;
  ~SimulationRun();

  /// Runs `work` to its end, and drains the tasks that are left.
  template <Work W>
  WorkOutput<W> run(W&& work, std::source_location place) {
    auto* task = new TaskCell<BorrowingFutureOf<W>>(scheduler(), place, std::forward<W>(work));
    JoinHandle<WorkOutput<W>> handle(*task);
    run_root(*task);
    return handle.take();
  }

  std::uint64_t steps() const noexcept;

 private:
  Scheduler& scheduler() const noexcept;
  void run_root(TaskHeader& root);

  std::shared_ptr<Simulation> simulation_;
  ThreadContext outer_;
};

}  // namespace detail

/// Runs `work`, and all that it spawns, on this thread, with virtual time and an in-memory TCP network. The seed
/// decides every choice, so the same seed gives the same run. When `work` ends, the other tasks are cancelled and
/// drained. It gives the result or the exception of `work`, or throws `Deadlock` or `Livelock`.
///
/// A blocking call runs on this thread too, so it must not wait for a task.
template <Work W>
WorkOutput<W> simulate(std::uint64_t seed, W&& work, const SimOptions& options = {},
                       std::source_location place = std::source_location::current()) {
  return detail::SimulationRun(seed, options).run(std::forward<W>(work), place);
}

/// The seed of the simulation that this thread is running, if any.
std::optional<std::uint64_t> simulation_seed() noexcept;

}  // namespace rouse
