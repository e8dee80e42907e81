// The pool of threads behind `spawn_blocking`.
//
// Any thread may call the pool. `mutex_` guards every member that is not const, each `Thread` record, and the links of
// the queued jobs. A job runs without the lock.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <rouse/runtime/blocking.hpp>
#include <rouse/runtime/runtime.hpp>

#include "runtime/job_queue.hpp"
#include "thread/thread_settings.hpp"

namespace rouse::detail {

/// The pool starts a thread whenever a call would have to wait, up to its limit. A thread ends when it has been idle
/// for a while. Each thread keeps the pool alive, because an abandoned call may never return.
class BlockingPool final : public BlockingQueue, public std::enable_shared_from_this<BlockingPool> {
 public:
  /// A pool without `settings` is the process's pool, which is never stopped, and whose threads are detached.
  BlockingPool(const RuntimeOptions& options, const std::optional<ThreadSettings>& settings);

  void push(const std::shared_ptr<BlockingJob>& job) override;
  bool remove(BlockingJob& job) noexcept override;
  /// Runs `call` on one of the pool's threads, and blocks until `call` has returned.
  void run(const std::function<void()>& call);

  /// Joins the threads. A thread that is in an abandonable call is detached instead, and ends after the call. A process
  /// that is exiting passes a deadline, as it does to `join_thread`, and the queued calls then never start.
  void stop(WakeTime deadline) noexcept;
  /// True inside a call that `stop` would wait for.
  bool waits_for_this_thread() const noexcept;

  BlockingMetrics metrics() const;

 private:
  enum class State {
    serving,
    stopping,  ///< The threads run the queued jobs, and then end.
    exiting,   ///< The process is exiting, so the threads end without starting another job.
  };

  struct Thread {
    std::thread handle;
    std::shared_ptr<JobWaiter> waiter = std::make_shared<JobWaiter>();
    const BlockingJob* job = nullptr;  ///< The job that the thread is running, or null.
    bool has_ended = false;
  };
  using Threads = std::list<Thread>;

  // The caller of the next three functions must hold `mutex_`.
  void add_thread();
  /// Returns null when the thread is to end.
  std::shared_ptr<BlockingJob> wait_for_job(Thread& self, std::unique_lock<std::mutex>& guard) noexcept;
  /// True unless the thread is in an abandonable call, or is the caller.
  static bool is_worth_waiting_for(const Thread& thread) noexcept;

  void serve(Threads::iterator self) noexcept;

  const std::size_t most_threads_;
  const Duration idle_time_;
  const std::string thread_name_;
  const std::optional<ThreadSettings> settings_;

  mutable std::mutex mutex_;
  JobQueue<BlockingJob> jobs_;
  std::size_t live_threads_ = 0;
  std::size_t running_jobs_ = 0;
  std::size_t threads_dropping_results_ = 0;  ///< These threads run no job, but are not free for another yet.
  State state_ = State::serving;
  Threads threads_;  ///< This list no longer changes once the pool stops.
  /// The thread that retired last. The next thread to retire joins it, or else `stop` does.
  std::thread last_retired_;
  std::condition_variable thread_changed_;  ///< Tells `stop` that a thread has ended or has taken a job.
};

}  // namespace rouse::detail
