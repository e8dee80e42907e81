#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <source_location>
#include <string>
#include <utility>

#include <rouse/runtime/basic_runtime.hpp>
#include <rouse/runtime/stall.hpp>
#include <rouse/runtime/unhandled.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
class LocalScheduler;
}

/// What a `LocalRuntime` is made with. An option without a description means what it does in `RuntimeOptions`.
struct LocalRuntimeOptions {
  std::size_t max_tasks = unlimited;
  /// Names the threads of `spawn_blocking` and of `on_stall`. The runtime's own thread keeps its name.
  std::string thread_name = "rouse";
  ExceptionHandler on_unhandled_exception = {};
  std::size_t max_blocking_threads = 512;
  Duration blocking_idle_time = std::chrono::seconds(10);
  bool histograms = false;
  std::function<void(const Stall&)> on_stall = {};
  Duration stall_threshold = std::chrono::milliseconds(100);
  Duration stall_report_gap = std::chrono::seconds(1);
  std::size_t trace_events = 65'535;
  /// By default the tasks run on a stack of 8 MiB that the runtime owns, so that `run_ready` can return while a task
  /// waits in place. Set this if tasks call a virtual machine that checks the stack pointer, as V8 and the JVM do. The
  /// call that drives the runtime may then not return until such a wait has ended.
  bool use_thread_stack = false;
  /// This is off by default, because each completion makes the host's own `epoll_wait` fail with `EINTR`.
  bool use_io_uring = false;
};

/// A runtime without workers. Its tasks, and all the tasks that they start, run only on the thread that made it, so
/// they may use data that is not thread-safe. They run only while that thread drives the runtime: in `block_on`,
/// `run_ready`, `shutdown` or the destructor.
class LocalRuntime : public BasicRuntime {
 public:
  /// Makes a runtime that belongs to the calling thread.
  ///
  /// Errors: throws `std::invalid_argument` for senseless options, `std::system_error` if no descriptor can be opened,
  /// and `UsageError` in a simulation.
  explicit LocalRuntime(const LocalRuntimeOptions& options = {});
  LocalRuntime(const LocalRuntime&) = delete;
  LocalRuntime& operator=(const LocalRuntime&) = delete;
  /// Cancels every task and drives the runtime until all are drained, as `~Runtime` waits for them. Only a runtime that
  /// has no task left may be destroyed on another thread.
  ~LocalRuntime();

  /// Runs `work` as a task, and the other tasks beside it, until `work` has ended. The other tasks go on when the
  /// runtime is next driven. An lvalue is used in place. The task does not count towards `max_tasks`.
  ///
  /// Errors: throws the exception of `work`, or `Cancelled` if the runtime is shut down first. Throws `UsageError` on
  /// another thread than the runtime's, and inside one of the runtime's own tasks.
  template <Work W>
  WorkOutput<W> block_on(W&& work, std::source_location place = std::source_location::current()) {
    auto* task =
        new detail::TaskCell<detail::BorrowingFutureOf<W>>(scheduler_to_block_on(), place, std::forward<W>(work));
    run_to_end(*task);
    return JoinHandle<WorkOutput<W>>(*task).take();
  }
  /// Not for users. Refuses an argument that is not a future.
  void block_on(detail::NotWork);

  /// A descriptor for a host's loop to watch. It is readable when `run_ready` has something to do: a task has been
  /// spawned or woken, a timer is due, or a socket has an event. Do not read it or close it, and stop watching it
  /// before the runtime is destroyed.
  int fd() const noexcept;

  /// Runs the tasks that are ready, until none is or `limit` has passed. It may overrun the limit by 50 µs and one
  /// poll, and never waits. Returns true if ready tasks are left, in which case `fd()` is readable.
  ///
  /// Errors: throws `UsageError` on another thread than the runtime's, and inside one of the runtime's own tasks.
  bool run_ready(Duration limit = std::chrono::milliseconds(2));

 private:
  detail::LocalScheduler& local() const noexcept;
  detail::Scheduler& scheduler_to_block_on() const;
  void run_to_end(detail::TaskHeader& task) noexcept;

  const detail::Scheduler* previous_on_this_thread_;
};

}  // namespace rouse
