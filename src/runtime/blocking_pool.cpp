#include "runtime/blocking_pool.hpp"

#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "core/threads.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// For calls made outside any runtime. The child of a `fork()` gets a new one.
std::shared_ptr<BlockingQueue> blocking_pool_of_process() {
  return per_process<std::shared_ptr<BlockingPool>>(
      [] { return std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1}); });
}

}  // namespace

void BlockingJob::submit(const std::shared_ptr<BlockingJob>& job) {
  Scheduler* scheduler = ambient().scheduler;
  job->queue_ = scheduler ? scheduler->blocking_queue() : blocking_pool_of_process();
  if (scheduler) job->handler_ = scheduler->handler();
  job->queue_->push(job);
}

bool BlockingJob::withdraw() noexcept { return queue_->remove(*this); }

void BlockingJob::report_unclaimed(std::exception_ptr exception) const noexcept {
  if (!exception) return;
  const UnhandledException unhandled{.exception = std::move(exception), .task_name = {}, .spawned_at = place_};
  handler_ ? report(*handler_, unhandled) : print_unhandled_exception(unhandled);
}

BlockingPool::BlockingPool(const RuntimeOptions& options)
    : most_threads_(options.max_blocking_threads),
      idle_time_(options.blocking_idle_time),
      thread_name_(options.thread_name) {}

void BlockingPool::push(const std::shared_ptr<BlockingJob>& job) {
  const std::lock_guard guard(mutex_);
  if (counts_.queued + counts_.running >= counts_.threads && counts_.threads < most_threads_) {
    // Not a service thread: a child process that the call starts would inherit its blocked signals.
    try {
      std::thread([pool = shared_from_this()] { pool->serve(); }).detach();
      ++counts_.threads;
    } catch (const std::system_error& error) {
      if (counts_.threads == 0) throw std::system_error(error.code(), "spawn_blocking cannot start a thread");
    }
  }
  job->while_queued = job;
  jobs_.push_back(*job);
  ++counts_.queued;
  has_job_.notify_one();
}

bool BlockingPool::remove(BlockingJob& job) noexcept {
  const std::lock_guard guard(mutex_);
  return job.is_linked() && take(job) != nullptr;
}

std::shared_ptr<BlockingJob> BlockingPool::take(BlockingJob& job) noexcept {
  jobs_.remove(job);
  --counts_.queued;
  return std::move(job.while_queued);
}

void BlockingPool::serve() noexcept {
  name_this_thread(thread_name_, "blocking");
  const auto idle_until = [this] {
    return std::chrono::steady_clock::time_point(idle_time_.after(system_time()).time_since_epoch());
  };
  std::unique_lock guard(mutex_);
  while (has_job_.wait_until(guard, idle_until(), [this] { return stopping_ || !jobs_.is_empty(); }) &&
         !jobs_.is_empty()) {
    std::shared_ptr<BlockingJob> job = take(*jobs_.front());
    ++counts_.running;
    guard.unlock();
    job->run();
    // It counts as free before its caller goes on, so that calls made one after another need one thread.
    guard.lock();
    --counts_.running;
    guard.unlock();
    job->done.open();
    job.reset();
    guard.lock();
  }
  --counts_.threads;
  thread_ended_.notify_all();
}

void BlockingPool::stop() noexcept {
  std::unique_lock guard(mutex_);
  stopping_ = true;
  has_job_.notify_all();
  thread_ended_.wait(guard, [this] { return counts_.threads == counts_.running; });
}

BlockingMetrics BlockingPool::metrics() const {
  const std::lock_guard guard(mutex_);
  return counts_;
}

}  // namespace rouse::detail
