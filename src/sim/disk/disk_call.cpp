#include "sim/disk/disk_call.hpp"

#include <exception>
#include <utility>

#include "fiber/stack.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// Only the library's own code runs on the stack.
constexpr std::size_t disk_call_stack_size = std::size_t{128} * 1024;

}  // namespace

DiskCall::DiskCall(SimFileSystem& files, const std::shared_ptr<BlockingJob>& job)
    : files_(files),
      queued_(job),
      slot_(files.call_slots.try_acquire()),
      slot_wait_(files.call_slots.acquire()),
      death_(files.died.wait()) {}

Poll<void> DiskCall::poll(Context& cx) {
  if (!slot_) {
    Poll<Semaphore::Permit> slot = slot_wait_.poll(cx);
    if (slot.is_pending()) return pending;
    slot_ = slot.take();
  }

  if (!job_) {
    job_ = queued_.lock();
    if (!job_ || !std::exchange(job_->while_queued, nullptr)) return ready;
    start();
  } else if (delay_->poll(cx).is_pending() && death_.poll(cx).is_pending()) {
    return pending;
  }

  if (stack_) {
    delay_.reset();
    const Override running(files_.running_call, this);
    stack_->enter();
    if (delay_) {
      // Even a delay of zero lets the other tasks run.
      if (delay_->poll(cx).is_ready() || death_.poll(cx).is_ready()) cx.waker().wake_by_ref();
      return pending;
    }
    std::exchange(stack_, nullptr)->destroy();
  }
  std::exchange(job_, nullptr)->finish();
  return ready;
}

// Without a stack the run has failed, but its drain still waits for the job, which then runs without delays.
void DiskCall::start() noexcept {
  try {
    const auto body = [](void* job) noexcept { static_cast<BlockingJob*>(job)->run(); };
    stack_ = &Stack::make(disk_call_stack_size, body, job_.get());
    return;
  } catch (const std::exception&) {
    Simulation::fail_for_memory();
  }
  job_->run();
}

void DiskCall::wait_until(Clock::time_point time) noexcept {
  delay_.emplace(Deadline(time));
  suspend(*stack_);
}

}  // namespace rouse::detail
