#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/runtime/basic_runtime.hpp>
#include <rouse/runtime/metrics.hpp>
#include <rouse/runtime/spawn.hpp>
#include <rouse/runtime/stall.hpp>
#include <rouse/runtime/trace.hpp>
#include <rouse/runtime/unhandled.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
std::size_t default_workers();
}  // namespace detail

/// How many CPUs this process may use. That is the number in its main thread's affinity mask, or its cgroup's quota,
/// rounded up, if the quota is less. The calling thread's own mask does not count.
std::size_t available_cpus();

/// What a `Runtime` is made with.
struct RuntimeOptions {
  static constexpr std::size_t most_workers = 4096;
  static constexpr std::size_t least_trace_events = 16;
  static constexpr std::size_t most_trace_events = std::size_t{1} << 24;

  /// How many threads run tasks. The default is `available_cpus()`. If you have given the calling thread other CPUs
  /// than the process has, the workers run on that thread's CPUs, and the default is one worker for each of them.
  std::size_t workers = detail::default_workers();
  /// Spawning is refused while this many tasks are alive. A limit costs a counter that all workers share.
  std::size_t max_tasks = unlimited;
  /// Workers are called `NAME-0`, `NAME-1` and so on, cut to fit the 15 bytes that Linux keeps.
  std::string thread_name = "rouse";
  /// Runs on each worker, with the worker's index, before any task. Its exception comes out of the runtime's
  /// constructor. It also runs on each thread that takes over a worker during `block_in_place`, with that worker's
  /// index, and its exception then goes to `on_unhandled_exception`.
  std::function<void(std::size_t)> on_thread_start = {};
  /// Runs on each thread on which `on_thread_start` has, after that thread's last task. Its exception goes to
  /// `on_unhandled_exception`.
  std::function<void(std::size_t)> on_thread_stop = {};
  /// Gets the exceptions that nobody awaits. The default is `print_unhandled_exception`.
  ExceptionHandler on_unhandled_exception = {};
  /// The most threads that `spawn_blocking` starts. Further calls wait their turn.
  std::size_t max_blocking_threads = 512;
  /// A thread of `spawn_blocking`, or a spare thread of `block_in_place`, ends when it has had nothing to do for this
  /// long.
  Duration blocking_idle_time = std::chrono::seconds(10);
  /// Adds histograms of poll times and of delays to `metrics()`. They cost an allocation for each task, and three
  /// readings of the clock for each poll.
  bool histograms = false;
  /// The runtime calls this, on a thread of its own, for a poll that has run past `stall_threshold` and is still
  /// running.
  std::function<void(const Stall&)> on_stall = {};
  /// How long a poll may run before `on_stall` is called. It must be at least 1 ms.
  Duration stall_threshold = std::chrono::milliseconds(100);
  /// The least time between two calls of `on_stall`. Each poll is reported once at most.
  Duration stall_report_gap = std::chrono::seconds(1);
  /// A trace keeps at least this many of each worker's latest records, at 40 bytes each.
  std::size_t trace_events = 65'535;
  /// Binds each worker to one of the CPUs that it would otherwise be free to run on: the first worker to the first of
  /// those CPUs, and so on, starting over if there are more workers than CPUs.
  bool pin_workers = false;
  /// Lets the reads and writes of files use io_uring. Clear this if a seccomp filter would kill the process for trying.
  bool use_io_uring = true;
};

/// A pool of workers that run tasks. Every member but the destructor may be called from several threads at once.
class Runtime : public BasicRuntime {
 public:
  /// Returns once the workers run. Every thread that the runtime starts, now or later, gets the CPUs, priority and
  /// signal mask that the calling thread has now.
  ///
  /// Errors: throws `std::invalid_argument` for senseless options, `std::system_error` if a thread cannot be started,
  /// and `UsageError` in a simulation. An exception from `on_thread_start` passes through.
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  /// Cancels every task, waits until all are drained, and joins the runtime's threads, except those that are in an
  /// `abandonable` call. After waiting for 5 s, it prints the tasks that are left on stderr. If a task or a blocking
  /// call has called `exit()`, the destructor only stops the other threads, and drains nothing.
  ~Runtime() = default;

  /// Runs `work` on a worker while this thread waits. An lvalue is used in place. The task does not count towards
  /// `max_tasks`.
  ///
  /// Errors: throws the exception of `work`, `Cancelled` if the runtime is shut down first, and `UsageError` inside a
  /// task.
  template <Work W>
  WorkOutput<W> block_on(W&& work, std::source_location place = std::source_location::current()) {
    detail::refuse_to_block_a_worker("Runtime::block_on()", "co_await the future, or the handle from spawn(),");
    detail::Scheduler& home = scheduler();
    auto* task = new detail::TaskCell<detail::BorrowingFutureOf<W>>(home, place, std::forward<W>(work));
    home.start(*task);
    return rouse::block_on(JoinHandle<WorkOutput<W>>(*task));
  }
  /// Not for users. Refuses an argument that is not a future.
  void block_on(detail::NotWork);

  /// Returns once every `Spawner` is gone and every task has ended. The runtime can still be used afterwards.
  ///
  /// Errors: throws `UsageError` inside a task.
  void run();

  /// The number of workers.
  std::size_t workers() const noexcept;
};

}  // namespace rouse
