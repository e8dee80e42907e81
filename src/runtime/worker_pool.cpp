#include "runtime/worker_pool.hpp"

#include <exception>
#include <future>
#include <string>
#include <utility>

#include <rouse/observe/dump.hpp>

#include "observe/debuggers.hpp"
#include "observe/inspection.hpp"
#include "observe/runtime_dump.hpp"
#include "observe/stall_reporter.hpp"
#include "scheduler/monitor.hpp"
#include "scheduler/worker.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

WorkerPool::WorkerPool(const RuntimeOptions& options)
    : Shared({.cores = options.workers,
              .max_tasks = options.max_tasks,
              .histograms = options.histograms,
              .on_unhandled_exception = options.on_unhandled_exception}),
      tracer(*this, options.trace_events),
      blocking_(std::make_shared<BlockingPool>(options, thread_settings_)) {}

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

bool WorkerPool::waits_for_this_thread() const noexcept {
  return tls_context.services.scheduler == this || stall_reporter_.get_id() == std::this_thread::get_id() ||
         blocking_->waits_for_this_thread();
}

bool WorkerPool::runs_during_exit() const noexcept {
  return !is_stopping() && (workers_.size() > 1 || workers_.front().get_id() != std::this_thread::get_id());
}

// A late spawn is drained on an outside thread, perhaps after the runtime's own blocking threads have been joined.
std::shared_ptr<BlockingQueue> WorkerPool::blocking_queue() noexcept {
  return tls_context.services.core ? blocking_ : nullptr;
}

Metrics WorkerPool::metrics() const {
  Metrics metrics = scheduler_metrics(*this);
  // The child of a fork() may have inherited the blocking pool's lock from a thread that it does not have.
  if (belongs_to_this_process()) metrics.blocking = blocking_->metrics();
  return metrics;
}

Dump WorkerPool::dump() { return dump_tasks(*this, dumping_); }

void WorkerPool::start_threads(const RuntimeOptions& options) {
  workers_.reserve(options.workers);
  for (std::size_t index = 0; index < options.workers; ++index) start_worker(index, options);
  if (options.workers > 1) start_monitor(options);
  if (options.on_stall) start_stall_reporter(options);
  show_to_debuggers(*this);
}

// This returns once `on_thread_start` has run, so the worker may use `options` until then.
void WorkerPool::start_worker(std::size_t index, const RuntimeOptions& options) {
  const auto started = std::make_shared<std::promise<Priority>>();
  std::future<Priority> priority = started->get_future();
  workers_.push_back(start_thread(thread_settings_, [this, index, &options, on_stop = options.on_thread_stop, started] {
    try {
      name_this_thread(options.thread_name, std::to_string(index));
      if (options.on_thread_start) options.on_thread_start(index);
    } catch (...) {
      return started->set_exception(std::current_exception());
    }
    started->set_value(Priority::of_thread(0));
    start_threads_through(&run_on_thread_starter_);
    run_worker(core(index));
    try {
      if (on_stop) on_stop(index);
    } catch (...) {
      report({.exception = std::current_exception(), .task_name = "on_thread_stop", .spawned_at = {}});
    }
  }));
  if (priority.get() != thread_settings_.priority && !thread_starter_) start_thread_starter(options);
}

// Programs may look for the thread by the name that it was released with, so its suffix is not "monitor".
void WorkerPool::start_monitor(const RuntimeOptions& options) {
  monitor_ = start_service_thread(
      [name = options.thread_name, monitor = Monitor(*this)]() mutable {
        name_this_thread(name, "watch");
        monitor.run();
      },
      thread_settings_);
}

// This thread runs users' code, so it gets the workers' signal mask, which it would pass on to any child process.
void WorkerPool::start_stall_reporter(const RuntimeOptions& options) {
  StallReporter reporter(*this, options.on_stall, options.stall_threshold.get(), options.stall_report_gap);
  stall_reporter_ =
      start_thread(thread_settings_, [name = options.thread_name, reporter = std::move(reporter)]() mutable {
        name_this_thread(name, "stalls");
        reporter.run();
      });
}

void WorkerPool::start_thread_starter(const RuntimeOptions& options) {
  thread_starter_ = std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1,
                                                                  .thread_name = options.thread_name,
                                                                  .max_blocking_threads = 1,
                                                                  .blocking_idle_time = Clock::duration::max()},
                                                   thread_settings_);
  thread_starter_->run([] {});  // This starts its thread now, with the caller's priority.
  run_on_thread_starter_ = [this](const std::function<void()>& call) { thread_starter_->run(call); };
}

void WorkerPool::stop_threads() noexcept {
  hide_from_debuggers(*this);
  stop();
  join_threads({});
  finish_shutdown();
  blocking_->stop({});
  if (thread_starter_) thread_starter_->stop({});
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
  for (std::thread& worker : workers_) join_thread(worker, deadline);
}

}  // namespace rouse::detail
