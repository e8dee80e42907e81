#pragma once

#include <memory>
#include <optional>

#include <rouse/detail/runtime/blocking_job.hpp>
#include <rouse/sync/event.hpp>
#include <rouse/sync/semaphore.hpp>
#include <rouse/time/sleep.hpp>

namespace rouse::detail {

class SimFileSystem;
class Stack;

/// The future of a task that runs one blocking job on a simulated disk. The job has a stack of its own, in place of a
/// thread of the pool, so that other tasks run and the host can crash between any two of its system calls. The task is
/// never cancelled.
class DiskCall {
 public:
  DiskCall(SimFileSystem& files, const std::shared_ptr<BlockingJob>& job);

  Poll<void> poll(Context& cx);
  void describe(Inspector& inspector) const { inspector.waits_for("the disk"); }

  /// The job calls this. It returns when the host's clock shows `time`, or when the process has died.
  void wait_until(Clock::time_point time) noexcept;

 private:
  void start() noexcept;

  SimFileSystem& files_;
  /// The pointer is weak because a job that is withdrawn must be destroyed at once: it may refer to its caller's frame.
  std::weak_ptr<BlockingJob> queued_;
  std::shared_ptr<BlockingJob> job_;
  std::optional<Semaphore::Permit> slot_;
  Semaphore::Acquire slot_wait_;  ///< Is polled only if no slot was free at first.
  Stack* stack_ = nullptr;
  std::optional<Sleep> delay_;  ///< Is set while the job is suspended.
  Event::Wait death_;
};

}  // namespace rouse::detail
