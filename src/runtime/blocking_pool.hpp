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

#include "thread/thread_settings.hpp"

namespace rouse::detail {

/// Threads for calls that block. It starts one whenever a call would wait, up to its limit, and each ends when it has
/// been idle for a while. Each keeps the pool alive, because an abandoned call may never return.
class BlockingPool final : public BlockingQueue, public std::enable_shared_from_this<BlockingPool> {
 public:
  /// Without `settings` it is the process's pool, which is never stopped, and whose threads nobody joins.
  BlockingPool(const RuntimeOptions& options, const std::optional<ThreadSettings>& settings);

  void push(const std::shared_ptr<BlockingJob>& job) override;
  bool remove(BlockingJob& job) noexcept override;
  /// Makes a call on one of the threads, and blocks until it has returned.
  void run(const std::function<void()>& call);

  /// Joins the threads, except those in an abandonable call, which end after it. With a deadline, which is that of
  /// `join_thread`, the calls that are queued never start.
  void stop(WakeTime deadline) noexcept;
  /// True inside a call that `stop` would wait for.
  bool waits_for_this_thread() const noexcept;

  BlockingMetrics metrics() const;

 private:
  enum class State { serving, stopping, halting };

  struct Thread : ListLinks<Thread> {
    std::thread handle;
    std::condition_variable has_job;
    const BlockingJob* job = nullptr;  ///< The one that it is running.
    bool has_ended = false;
  };
  using Threads = std::list<Thread>;

  // All of these need the lock.
  void add_thread();
  /// Null when the thread is to end.
  std::shared_ptr<BlockingJob> wait_for_job(Thread& self, std::unique_lock<std::mutex>& guard) noexcept;
  std::shared_ptr<BlockingJob> take(BlockingJob& job) noexcept;
  /// True unless the thread is in an abandonable call, or is the caller.
  static bool is_worth_waiting_for(const Thread& thread) noexcept;

  void serve(Threads::iterator self) noexcept;

  const std::size_t most_threads_;
  const Duration idle_time_;
  const std::string thread_name_;
  const std::optional<ThreadSettings> settings_;

  mutable std::mutex mutex_;
  List<BlockingJob> jobs_;
  BlockingMetrics counts_;
  State state_ = State::serving;
  Threads threads_;  ///< It no longer changes once the pool stops.
  /// The latest to become idle is in front, and gets the next call. So under a light load the others reach their end.
  List<Thread> idle_;
  std::thread last_retired_;  ///< The next thread to retire joins it, or else `stop` does.
  std::condition_variable thread_changed_;
};

}  // namespace rouse::detail
