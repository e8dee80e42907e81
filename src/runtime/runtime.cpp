#include <rouse/runtime/runtime.hpp>

#include <chrono>
#include <cstdio>
#include <stdexcept>
#include <string>

#include <rouse/observe/formats.hpp>

#include "runtime/worker_pool.hpp"
#include "task/group_table.hpp"
#include "thread/exit.hpp"

namespace rouse {
namespace {

using detail::WorkerPool;
using std::chrono::steady_clock;

/// This is longer than a healthy drain, and short enough for someone who sees the program hang.
constexpr std::chrono::seconds patience_before_naming_tasks{5};
/// This is longer than a healthy poll. A thread that takes longer may be waiting for a lock that the exiting thread
/// holds.
constexpr std::chrono::seconds patience_at_exit{1};

void validate(const RuntimeOptions& options) {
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
  WorkerPool::refuse_in_simulation();
}

void show_tasks_left(const Runtime& runtime) noexcept {
  constexpr const char* format =
      "rouse: ~Runtime is still waiting for cancelled tasks, which block a worker, are shielded or do not finish their "
      "drain. %s";
  try {
    std::fprintf(stderr, format, to_string(runtime.dump()).c_str());
  } catch (...) {
    std::fprintf(stderr, format, "They cannot be listed, because taking a dump threw an exception.\n");
  }
}

}  // namespace

Runtime::Runtime(const RuntimeOptions& options) {
  validate(options);
  pool_ = std::make_shared<WorkerPool>(options);
  try {
    pool_->start_threads();
  } catch (...) {
    pool_->stop_threads();
    throw;
  }
}

Runtime::~Runtime() {
  if (!pool_->belongs_to_this_process()) {
    pool_->leak();  // The child of a fork() can neither join the threads nor trust the locks.
    return;
  }
  if (detail::own_thread_is_exiting()) {
    // Any drain might wait for the code that has called exit(), so no task is drained.
    pool_->halt_threads(steady_clock::now() + patience_at_exit);
    return;
  }
  if (pool_->waits_for_this_thread()) {
    detail::fatal(
        "a Runtime was destroyed inside one of its own tasks, blocking calls or stall reports, and would wait for that "
        "for ever: destroy it on the thread that made it, and give tasks a Spawner instead");
  }
  pool_->cancel_tasks();
  pool_->close();
  if (!pool_->wait(WorkerPool::Until::no_tasks, steady_clock::now() + patience_before_naming_tasks)) {
    show_tasks_left(*this);
    pool_->wait(WorkerPool::Until::no_tasks, {});
  }
  pool_->stop_threads();
}

detail::Scheduler& Runtime::scheduler() const {
  pool_->check_usable();
  return *pool_;
}

Spawner Runtime::spawner() { return Spawner(scheduler().lease()); }

Group Runtime::group(const GroupOptions& options) { return scheduler().add_group(options); }

Group Runtime::default_group() { return pool_->groups().handle(0); }

void Runtime::run() {
  detail::refuse_to_block_a_worker("Runtime::run()",
                                   "call it from an ordinary thread, or co_await the tasks' handles,");
  pool_->check_usable();
  pool_->refuse_own_task("Runtime::run()");
  pool_->wait(WorkerPool::Until::no_tasks_or_spawners, {});
}

bool Runtime::shutdown(Duration patience) { return shutdown(patience.after(Clock::now())); }

bool Runtime::shutdown(Deadline deadline) {
  detail::refuse_to_block_a_worker("Runtime::shutdown()", "tell an ordinary thread, such as main, to call it");
  pool_->check_usable();
  pool_->refuse_own_task("Runtime::shutdown()");
  // `tasks_alive` is checked too, because a handle can be ready before its worker has counted the task as finished.
  const bool all_finished =
      pool_->wait(WorkerPool::Until::no_tasks, steady_clock::time_point(deadline.get().time_since_epoch())) ||
      metrics().tasks_alive == 0;
  pool_->cancel_tasks();
  return all_finished;
}

std::size_t Runtime::workers() const noexcept { return pool_->parallelism(); }

Metrics Runtime::metrics() const { return pool_->metrics(); }

Dump Runtime::dump() const {
  pool_->check_usable();
  return pool_->dump();
}

void Runtime::start_tracing() {
  pool_->check_usable();
  pool_->tracer.start();
}

Trace Runtime::stop_tracing() {
  pool_->check_usable();
  return pool_->tracer.stop();
}

}  // namespace rouse
