#include <rouse/detail/runtime/blocking_job.hpp>

#include <memory>
#include <optional>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "runtime/blocking_pool.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {
namespace {

/// The pool for calls that are made outside any runtime. The child of a `fork()` gets a new pool.
std::shared_ptr<BlockingQueue> blocking_pool_of_process() {
  return per_process<std::shared_ptr<BlockingPool>>(
      [] { return std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1}, std::nullopt); });
}

}  // namespace

void BlockingJob::submit(const std::shared_ptr<BlockingJob>& job, std::shared_ptr<BlockingQueue> queue) {
  Scheduler* scheduler = thread_context().services.scheduler;
  job->queue_ = !queue && scheduler ? scheduler->blocking_queue() : std::move(queue);
  if (!job->queue_) job->queue_ = blocking_pool_of_process();
  if (scheduler) job->handler_ = scheduler->detached_handler();
  job->queue_->push(job);
}

bool BlockingJob::withdraw() noexcept {
  ROUSE_ASSERT(queue_ != nullptr, "a job is submitted before it is withdrawn");
  return queue_->remove(*this);
}

void BlockingJob::report_unclaimed(std::exception_ptr exception) const noexcept {
  if (!exception) return;
  const UnhandledException unhandled{.exception = std::move(exception), .task_name = {}, .spawned_at = place_};
  handler_ ? report(*handler_, unhandled) : print_unhandled_exception(unhandled);
}

}  // namespace rouse::detail
