#include "io/file/job.hpp"

#include <chrono>
#include <exception>

#include "io/file/ring.hpp"
#include "io/reactor.hpp"

namespace rouse::detail {
namespace {

/// How often a future looks for its own completion while it is polled outside the runtime of its ring.
constexpr std::chrono::milliseconds look_interval{1};

}  // namespace

void FileJob::start(const std::shared_ptr<FileJob>& job, Route route) {
  if (route == Route::any && job->file_->suits_ring(job->transfer)) job->ring_ = Reactor::ring_of_this_core();
  job->uses_files = true;
  submit(job, job->ring_);
}

void FileJob::run() noexcept { result = transfer_blocking(file_->handle(), transfer); }

// The file is released first, so that its descriptor is closed by the time that the last `File` has been destroyed.
void FileJob::finish() noexcept {
  file_.reset();
  ended.set();
}

// The kernel fails a thread's requests when that thread exits: with `EFAULT` before Linux 6.13, and now `ECANCELED`.
bool FileJob::was_handed_back() const noexcept {
  return ring_ && (result == -EAGAIN || result == -EINTR || result == -ECANCELED || result == -EFAULT);
}

bool JobWait::poll(const std::shared_ptr<FileJob>& job, Context& cx) {
  if (job->is_inherited() && !job->ended.is_set()) {
    throw_usage_error("this File had a call under way at fork(), which never ends in the child: open the file again");
  }
  if (job_ != job) {
    wait_.emplace(job->ended);
    job_ = job;
  }
  // Outside its runtime a future cannot count on the reactor, since a `LocalRuntime` may never be driven again.
  const bool must_look = job->ring_ && !job->ring_->is_reaped_for_this_thread();
  if (must_look) job->ring_->reap();
  if (wait_->poll(cx).is_ready()) {
    release_if_ended();
    return true;
  }
  if (must_look && !look_again_later(cx)) cx.waker().wake_by_ref();
  return false;
}

// An exception would end a drain while the kernel still has the buffer. So without a timer, the future spins.
bool JobWait::look_again_later(Context& cx) noexcept {
  try {
    return next_look_.emplace(look_interval).poll(cx).is_pending();
  } catch (const std::exception&) {
    return false;
  }
}

void JobWait::release_if_ended() noexcept {
  if (!job_ || !job_->ended.is_set()) return;
  next_look_.reset();
  wait_.reset();
  job_.reset();
}

}  // namespace rouse::detail
