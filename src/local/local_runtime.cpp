#include <rouse/runtime/local_runtime.hpp>

#include <memory>

#include <rouse/detail/thread/block_until.hpp>

#include "local/local_scheduler.hpp"
#include "thread/tls_context.hpp"

namespace rouse {
namespace {

RuntimeOptions with_one_core(const LocalRuntimeOptions& options) {
  return {.workers = 1,
          .max_tasks = options.max_tasks,
          .thread_name = options.thread_name,
          .on_unhandled_exception = options.on_unhandled_exception,
          .max_blocking_threads = options.max_blocking_threads,
          .blocking_idle_time = options.blocking_idle_time,
          .histograms = options.histograms,
          .on_stall = options.on_stall,
          .stall_threshold = options.stall_threshold,
          .stall_report_gap = options.stall_report_gap,
          .trace_events = options.trace_events,
          .use_io_uring = options.use_io_uring};
}

}  // namespace

LocalRuntime::LocalRuntime(const LocalRuntimeOptions& options)
    : BasicRuntime(std::make_shared<detail::LocalScheduler>(with_one_core(options), options.use_thread_stack)),
      previous_on_this_thread_(std::exchange(detail::tls_context.services.local_scheduler, &state())) {}

LocalRuntime::~LocalRuntime() {
  const detail::Scheduler*& latest = detail::tls_context.services.local_scheduler;
  if (latest == &state()) latest = previous_on_this_thread_;
}

int LocalRuntime::fd() const noexcept { return local().fd(); }

bool LocalRuntime::run_ready(Duration limit) {
  local().check_may_drive("LocalRuntime::run_ready()");
  return local().run_ready(limit);
}

detail::LocalScheduler& LocalRuntime::local() const noexcept { return static_cast<detail::LocalScheduler&>(state()); }

detail::Scheduler& LocalRuntime::scheduler_to_block_on() const {
  local().check_may_drive("LocalRuntime::block_on()");
  detail::refuse_to_block_a_worker("LocalRuntime::block_on()", "co_await the future");
  return state();
}

void LocalRuntime::run_to_end(detail::TaskHeader& task) noexcept { local().run_to_end(task); }

}  // namespace rouse
