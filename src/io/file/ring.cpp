#include "io/file/ring.hpp"

#include <utility>

#include <rouse/detail/thread/thread_context.hpp>

#include "io/file/job.hpp"

namespace rouse::detail {

bool Ring::ensure_open(const std::function<bool(int)>& watch) {
  const std::lock_guard guard(mutex_);
  if (!uring_ && !is_refused_) {
    runtime_ = thread_context().services.scheduler;
    uring_ = Uring::open(capacity);
    is_refused_ = !uring_ || !watch(uring_->fd());
    if (is_refused_) uring_.reset();
  }
  return !is_refused_;
}

void Ring::push(const std::shared_ptr<BlockingJob>& job) noexcept {
  Jobs ended;
  std::unique_lock guard(mutex_);
  job->while_queued = job;
  backlog_.push_back(*job);
  ++backlog_size_;
  submit_backlog(ended);
  guard.unlock();
  finish(ended);
}

bool Ring::remove(BlockingJob& job) noexcept {
  const std::lock_guard guard(mutex_);
  // A job that has left the backlog may be linked into a list of ended jobs, which the mutex does not guard.
  if (static_cast<FileJob&>(job).has_left_backlog) return false;
  static_cast<FileJob&>(job).has_left_backlog = true;
  backlog_.remove(job);
  --backlog_size_;
  job.while_queued.reset();
  return true;
}

void Ring::submit_backlog(Jobs& ended) noexcept {
  while (backlog_size_ > 0 && in_kernel_ < capacity) {
    auto& job = static_cast<FileJob&>(*backlog_.pop_front());
    --backlog_size_;
    job.has_left_backlog = true;
    if (!is_stopped_ && !is_refused_) is_refused_ = !uring_->submit(job.fd(), job.transfer, &job);
    if (is_stopped_ || is_refused_) {
      job.result = -EAGAIN;
      ended.push_back(job);
    } else {
      ++in_kernel_;
      ++submitted_;
    }
  }
}

bool Ring::take_completion(bool may_wait, Jobs& ended) noexcept {
  const std::optional<Uring::Completion> completion = uring_->take(may_wait);
  if (!completion) return false;
  auto& job = *static_cast<FileJob*>(completion->token);
  job.result = completion->result;
  ended.push_back(job);
  --in_kernel_;
  return true;
}

void Ring::finish(Jobs& ended) noexcept {
  while (BlockingJob* job = ended.pop_front()) std::exchange(job->while_queued, nullptr)->finish();
}

// The child of a fork() shares the queues with its parent, and must not take the parent's completions.
void Ring::reap() noexcept {
  if (fork_generation_ != fork_generation()) return;
  Jobs ended;
  std::unique_lock guard(mutex_);
  while (in_kernel_ > 0 && take_completion(false, ended)) continue;
  submit_backlog(ended);
  guard.unlock();
  finish(ended);
}

bool Ring::is_reaped_for_this_thread() const noexcept {
  const Services& here = thread_context().services;
  return here.scheduler == runtime_ && here.core != nullptr && !here.is_blocked;
}

void Ring::stop() noexcept {
  Jobs ended;
  std::unique_lock guard(mutex_);
  is_stopped_ = true;
  while (in_kernel_ > 0) take_completion(true, ended);
  submit_backlog(ended);
  uring_.reset();
  guard.unlock();
  finish(ended);
}

void Ring::add_to(FileMetrics& metrics) const noexcept {
  const std::lock_guard guard(mutex_);
  if (uring_ && !is_refused_) metrics.backend = FileBackend::io_uring;
  if (is_refused_ && metrics.backend == FileBackend::undecided) metrics.backend = FileBackend::blocking_pool;
  metrics.ring_calls += submitted_;
  metrics.ring_calls_running += in_kernel_;
  metrics.ring_calls_queued += backlog_size_;
}

}  // namespace rouse::detail
