#include "runtime/worker_pool.hpp"

#include <sys/prctl.h>

#include <string>
#include <utility>

#include <rouse/observe/dump.hpp>

#include "observe/debuggers.hpp"
#include "observe/inspection.hpp"
#include "observe/runtime_dump.hpp"
#include "observe/stall_reporter.hpp"
#include "scheduler/monitor.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

WorkerPool::WorkerPool(const RuntimeOptions& options)
    : Shared({.cores = options.workers,
              .max_tasks = options.max_tasks,
              .histograms = options.histograms,
              .on_unhandled_exception = options.on_unhandled_exception}),
      tracer(*this, options.trace_events),
      settings_{options},
      blocking_(std::make_shared<BlockingPool>(options, settings_.thread)) {}

void WorkerPool::check_usable() const {
  if (!belongs_to_this_process()) {
    throw_usage_error("this Runtime was made before fork(), and has no threads in the child: make a new one here");
  }
  refuse_in_simulation();
}

void WorkerPool::refuse_in_simulation() {
  if (tls_context.services.simulation != nullptr) {
    throw_usage_error("a Runtime cannot work inside a simulation, which replays no real threads: use rouse::spawn()");
  }
}

void WorkerPool::refuse_own_task(const char* call) const {
  if (tls_context.services.scheduler != this) return;
  throw UsageError(std::string(call) +
                   " was called inside block_in_place() in one of the runtime's own tasks, and would wait for that "
                   "task: call it from an ordinary thread instead");
}

bool WorkerPool::waits_for_this_thread() const noexcept {
  return tls_context.services.scheduler == this || stall_reporter_.get_id() == std::this_thread::get_id() ||
         blocking_->waits_for_this_thread();
}

bool WorkerPool::runs_during_exit() const noexcept {
  return !is_stopping() && (workers_.size() > 1 || !workers_.front().is_run_by_this_thread());
}

Metrics WorkerPool::metrics() const {
  Metrics metrics = scheduler_metrics(*this);
  // The child of a fork() may have inherited the blocking pool's lock from a thread that it does not have.
  if (belongs_to_this_process()) metrics.blocking = blocking_->metrics();
  return metrics;
}

Dump WorkerPool::dump() { return dump_tasks(*this, dumping_); }

void WorkerPool::start_threads() {
  while (workers_.size() < parallelism()) {
    const Priority priority = workers_.emplace_back(*this, workers_.size(), settings_).start();
    if (priority != settings_.thread.priority && !thread_starter_) start_thread_starter();
  }
  start_monitor();
  if (settings_.options.on_stall) start_stall_reporter();
  show_to_debuggers(*this);
}

// Programs may look for the thread by the name that it was released with, so its suffix is not "monitor".
void WorkerPool::start_monitor() {
  monitor_ = start_service_thread(
      [this, monitor = Monitor(*this)]() mutable {
        name_this_thread(settings_.options.thread_name, "watch");
        prctl(PR_SET_TIMERSLACK, 1UL);  // the default slack of 50 µs is longer than the shortest interval
        monitor.run();
      },
      settings_.thread);
}

// This thread runs users' code, so it gets the workers' signal mask, which it would pass on to any child process.
void WorkerPool::start_stall_reporter() {
  const RuntimeOptions& options = settings_.options;
  StallReporter reporter(*this, options.on_stall, options.stall_threshold.get(), options.stall_report_gap);
  stall_reporter_ = start_thread(settings_.thread, [&options, reporter = std::move(reporter)]() mutable {
    name_this_thread(options.thread_name, "stalls");
    reporter.run();
  });
}

void WorkerPool::start_thread_starter() {
  thread_starter_ = std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1,
                                                                  .thread_name = settings_.options.thread_name,
                                                                  .max_blocking_threads = 1,
                                                                  .blocking_idle_time = Clock::duration::max()},
                                                   settings_.thread);
  thread_starter_->run([] {});  // This starts its thread now, with the caller's priority.
  settings_.run_on_thread_starter = [this](const std::function<void()>& call) { thread_starter_->run(call); };
}

void WorkerPool::stop_threads() noexcept {
  hide_from_debuggers(*this);
  stop();
  join_threads({});
  finish_shutdown();
  blocking_->stop({});
  if (thread_starter_) thread_starter_->stop({});
  settings_.options = {.workers =
                           0};  // A spawner may outlive the runtime, but what the callbacks have captured must not.
}

void WorkerPool::halt_threads(WakeTime deadline) noexcept {
  leak();
  halt();
  join_threads(deadline);
  blocking_->stop(deadline);
}

void WorkerPool::join_threads(WakeTime deadline) noexcept {
  stall_switch.stop();
  monitor_switch.stop();
  join_thread(stall_reporter_, deadline);
  join_thread(monitor_, deadline);
  for (Worker& worker : workers_) worker.join(deadline);
}

}  // namespace rouse::detail
