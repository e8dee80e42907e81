#include "runtime/runtime_state.hpp"

#include <chrono>
#include <stdexcept>
#include <string>
#include <utility>

#include <rouse/observe/dump.hpp>

#include "observe/debuggers.hpp"
#include "observe/runtime_dump.hpp"
#include "observe/scheduler_metrics.hpp"
#include "observe/stall_reporter.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

#ifdef ROUSE_IO_URING
constexpr bool has_liburing = true;
#else
constexpr bool has_liburing = false;
#endif

void refuse_runtime_in_simulation() {
  if (tls_context.services.simulation != nullptr) {
    throw_usage_error("a Runtime cannot work inside a simulation, which replays no real threads: use rouse::spawn()");
  }
}

Shared::Options validated(const RuntimeOptions& options) {
  if (options.workers == 0 || options.workers > RuntimeOptions::most_workers) {
    throw std::invalid_argument("workers must be from 1 to " + std::to_string(RuntimeOptions::most_workers) + ", not " +
                                std::to_string(static_cast<std::ptrdiff_t>(options.workers)) +
                                ": leave it out to get one for each CPU");
  }
  if (options.max_tasks == 0) {
    throw std::invalid_argument("max_tasks is 0, which would refuse every spawn: leave it out to have no limit");
  }
  if (options.max_blocking_threads == 0) {
    throw std::invalid_argument("max_blocking_threads is 0, so no blocking call could ever run: leave it out");
  }
  if (options.stall_threshold.get() < std::chrono::milliseconds(1)) {
    throw std::invalid_argument("stall_threshold must be at least 1 ms: leave on_stall out to have no reports");
  }
  if (options.trace_events < RuntimeOptions::least_trace_events ||
      options.trace_events > RuntimeOptions::most_trace_events) {
    throw std::invalid_argument("trace_events must be from 16 to 2^24, not " + std::to_string(options.trace_events));
  }
  refuse_runtime_in_simulation();
  return {.cores = options.workers,
          .max_tasks = options.max_tasks,
          .histograms = options.histograms,
          .on_unhandled_exception = options.on_unhandled_exception,
          .use_io_uring = options.use_io_uring && has_liburing};
}

}  // namespace

RuntimeState::RuntimeState(const RuntimeOptions& options)
    : Shared(validated(options)),
      tracer(*this, options.trace_events),
      options_(options),
      blocking_(std::make_shared<BlockingPool>(options, thread_settings_)) {}

void RuntimeState::check_usable() const {
  if (!belongs_to_this_process()) {
    throw_usage_error("this Runtime was made before fork(), and has no threads in the child: make a new one here");
  }
  refuse_runtime_in_simulation();
}

void RuntimeState::refuse_own_task(const char* call) const {
  if (tls_context.services.scheduler != this) return;
  throw UsageError(std::string(call) +
                   " was called inside block_in_place() in one of the runtime's own tasks, and would wait for that "
                   "task: call it from an ordinary thread instead");
}

void RuntimeState::begin_destruction(WakeTime) {
  if (tls_context.services.scheduler == this || stall_reporter_.get_id() == std::this_thread::get_id() ||
      blocking_->waits_for_this_thread()) {
    fatal(
        "a Runtime was destroyed inside one of its own tasks, blocking calls or stall reports, and would wait for that "
        "for ever: destroy it on the thread that made it, and give tasks a Spawner instead");
  }
  cancel_tasks();
  close();
}

Metrics RuntimeState::metrics() const {
  Metrics metrics = scheduler_metrics(*this);
  // The child of a fork() may have inherited the blocking pool's lock from a thread that it does not have.
  if (belongs_to_this_process()) metrics.blocking = blocking_->metrics();
  return metrics;
}

Dump RuntimeState::dump() { return dump_tasks(*this, dumping_); }

void RuntimeState::start_threads() {
  start_cores();
  if (options_.on_stall) start_stall_reporter();
  show_to_debuggers(*this);
}

// This thread runs users' code, so it gets the workers' signal mask, which it would pass on to any child process.
void RuntimeState::start_stall_reporter() {
  StallReporter reporter(*this, options_.on_stall, options_.stall_threshold.get(), options_.stall_report_gap);
  stall_reporter_ = start_thread(thread_settings_, [this, reporter = std::move(reporter)]() mutable {
    name_this_thread(options_.thread_name, "stalls");
    reporter.run();
  });
}

void RuntimeState::stop_threads() noexcept {
  hide_from_debuggers(*this);
  stop();
  join_threads({});
  finish_shutdown();
  blocking_->stop({});
  // A spawner may outlive the runtime, but what the callbacks have captured must not.
  options_ = {.workers = 0};
}

void RuntimeState::halt_threads(WakeTime deadline) noexcept {
  leak();
  halt();
  join_threads(deadline);
  blocking_->stop(deadline);
}

void RuntimeState::join_threads(WakeTime deadline) noexcept {
  stall_switch.stop();
  join_thread(stall_reporter_, deadline);
  join_cores(deadline);
}

}  // namespace rouse::detail
