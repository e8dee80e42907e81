// One core's queue of file jobs on io_uring. The core pushes jobs, and whoever polls the reactor reaps them. Any thread
// may withdraw a job. One mutex guards everything, and no waker is called while it is held.
//
// A job that the kernel has is never cancelled. Only storage comes here, whose calls end by themselves, and a drain
// waits for the job's own completion.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/runtime/blocking_job.hpp>
#include <rouse/runtime/metrics.hpp>

#include "io/file/uring.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {

class Scheduler;

class Ring final : public BlockingQueue {
 public:
  /// How many jobs the kernel has at once. That keeps a fast device busy. Further jobs wait in the backlog, so the
  /// completion queue cannot overflow.
  static constexpr unsigned capacity = 128;

  /// The first call opens the ring, and has `watch` add its descriptor to the reactor. Returns false if the ring was
  /// refused, then or since.
  bool ensure_open(const std::function<bool(int)>& watch);

  /// Takes only a `FileJob`.
  void push(const std::shared_ptr<BlockingJob>& job) noexcept override;
  bool remove(BlockingJob& job) noexcept override;

  /// Finishes the jobs that the kernel has completed, and submits as many from the backlog.
  void reap() noexcept;
  /// True on a thread that has a core of the ring's runtime, which polls the reactor after the current task.
  bool is_reaped_for_this_thread() const noexcept;
  /// Waits for the jobs that the kernel has, and closes the ring. The futures of the backlog's jobs turn to the pool.
  void stop() noexcept;

  void add_to(FileMetrics& metrics) const noexcept;

 private:
  using Jobs = List<BlockingJob>;

  void submit_backlog(Jobs& ended) noexcept;
  bool take_completion(bool may_wait, Jobs& ended) noexcept;
  static void finish(Jobs& ended) noexcept;

  const unsigned fork_generation_ = fork_generation();
  /// Set before the first job, and only compared, since the runtime may be gone.
  const Scheduler* runtime_ = nullptr;

  mutable std::mutex mutex_;
  std::optional<Uring> uring_;
  bool is_refused_ = false;  ///< The kernel has refused to open the ring or to take a job.
  bool is_stopped_ = false;
  Jobs backlog_;
  std::size_t backlog_size_ = 0;
  std::size_t in_kernel_ = 0;
  std::uint64_t submitted_ = 0;
};

}  // namespace rouse::detail
