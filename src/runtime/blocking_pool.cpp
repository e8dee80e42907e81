#include "runtime/blocking_pool.hpp"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

#include "runtime/timed_wait.hpp"
#include "thread/threads.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {

BlockingPool::BlockingPool(const RuntimeOptions& options, const std::optional<ThreadSettings>& settings)
    : most_threads_(options.max_blocking_threads),
      idle_time_(options.blocking_idle_time),
      thread_name_(options.thread_name),
      settings_(settings) {}

void BlockingPool::push(const std::shared_ptr<BlockingJob>& job) {
  std::unique_lock guard(mutex_);
  ROUSE_ASSERT(!job->is_linked() && !job->while_queued, "a job is queued at most once");
  const bool has_free_thread = jobs_.size() + running_jobs_ + threads_dropping_results_ < live_threads_;
  if (state_ == State::serving && !has_free_thread && live_threads_ < most_threads_) {
    try {
      add_thread();
    } catch (const std::system_error& error) {
      // The call can wait for an existing thread, unless every thread is in a call that may never return.
      const auto comes_free = [](const Thread& thread) { return !thread.job || !thread.job->may_be_abandoned; };
      if (std::ranges::none_of(threads_, comes_free)) {
        throw std::system_error(error.code(), "spawn_blocking cannot start a thread");
      }
    }
  }
  job->while_queued = job;
  jobs_.push(*job);
  const auto unpark = jobs_.pick_searcher(running_jobs_);
  guard.unlock();
  unpark.deliver();
}

// The pool does not use `start_service_thread`, because a child process that a call starts would inherit the blocked
// signals.
void BlockingPool::add_thread() {
  Threads added(1);
  added.front().handle = start_thread(settings_ ? *settings_ : ThreadSettings::of_process(),
                                      [pool = shared_from_this(), self = added.begin()] { pool->serve(self); });
  if (!settings_) added.front().handle.detach();
  threads_.splice(threads_.end(), added);
  ++live_threads_;
  jobs_.add_searcher();
}

void BlockingPool::run(const std::function<void()>& call) {
  const auto job = std::make_shared<BlockingJobOf<std::function<void()>>>(call, false, std::source_location());
  push(job);
  block_until([&](Context& cx) { return job->done.poll(cx.waker()); });
  job->outcome.take();
}

bool BlockingPool::remove(BlockingJob& job) noexcept {
  const std::lock_guard guard(mutex_);
  if (!job.is_linked()) return false;
  jobs_.remove(job);
  job.while_queued.reset();
  return true;
}

std::shared_ptr<BlockingJob> BlockingPool::wait_for_job(Thread& self, std::unique_lock<std::mutex>& guard) noexcept {
  BlockingJob* job = jobs_.search(*self.waiter, guard, [this] { return to_steady(idle_time_.after(system_time())); });
  if (!job) return nullptr;
  ROUSE_ASSERT(job->while_queued.get() == job, "a queued job holds itself alive");
  if (state_ != State::exiting) return std::move(job->while_queued);
  jobs_.push(*job);  // The job never starts, but its future can still withdraw it.
  return nullptr;
}

void BlockingPool::serve(Threads::iterator self) noexcept {
  name_this_thread(thread_name_, "blocking");
  std::unique_lock guard(mutex_);
  while (std::shared_ptr<BlockingJob> job = wait_for_job(*self, guard)) {
    ROUSE_ASSERT(running_jobs_ < live_threads_, "each running job has a thread of its own");
    const auto unpark = jobs_.pick_searcher(++running_jobs_);
    self->job = job.get();
    if (state_ != State::serving) thread_changed_.notify_all();
    guard.unlock();
    unpark.deliver();
    job->run();
    // The thread counts as free before the job's future is woken, so that calls made one after another need only one
    // thread. The exception is an abandonable job, whose result this thread may have to destroy, which may block.
    const bool may_drop_result = job->may_be_abandoned;
    guard.lock();
    --running_jobs_;
    if (may_drop_result) ++threads_dropping_results_;
    self->job = nullptr;
    guard.unlock();
    job->finish();
    job.reset();
    // The thread counts as searching only now, because a waker or a result's destructor may block.
    guard.lock();
    if (may_drop_result) --threads_dropping_results_;
    jobs_.add_searcher();
  }
  --live_threads_;
  if (state_ != State::serving) {
    self->has_ended = true;
    return thread_changed_.notify_all();
  }
  std::thread earlier = std::exchange(last_retired_, std::move(self->handle));
  threads_.erase(self);
  guard.unlock();
  join_thread(earlier, {});
}

bool BlockingPool::is_worth_waiting_for(const Thread& thread) noexcept {
  const bool is_abandonable = thread.job != nullptr && thread.job->may_be_abandoned;
  return !is_abandonable && thread.handle.get_id() != std::this_thread::get_id();
}

void BlockingPool::stop(WakeTime deadline) noexcept {
  std::unique_lock guard(mutex_);
  state_ = deadline ? State::exiting : State::stopping;
  jobs_.close();
  for (Thread& thread : threads_) {
    wait_on_condition(thread_changed_, guard, deadline.value_or(std::chrono::steady_clock::time_point::max()),
                      [&] { return thread.has_ended || !is_worth_waiting_for(thread); });
    if (!thread.has_ended) {
      thread.handle.detach();
      continue;
    }
    guard.unlock();  // the thread's thread_local objects are being destroyed, and may use the pool
    join_thread(thread.handle, deadline);
    guard.lock();
  }
  guard.unlock();
  join_thread(last_retired_, deadline);
}

bool BlockingPool::waits_for_this_thread() const noexcept {
  const std::lock_guard guard(mutex_);
  return std::ranges::any_of(threads_, [](const Thread& thread) {
    return thread.handle.get_id() == std::this_thread::get_id() && thread.job && !thread.job->may_be_abandoned;
  });
}

BlockingMetrics BlockingPool::metrics() const {
  const std::lock_guard guard(mutex_);
  return {.threads = live_threads_, .running = running_jobs_, .queued = jobs_.size()};
}

}  // namespace rouse::detail
