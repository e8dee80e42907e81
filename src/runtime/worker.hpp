// A worker is a core, and the threads that take turns to run it. It has one thread until a task blocks in place.
//
// A thread that is about to block frees the core, and a spare thread takes it. When the blocked thread comes back, it
// recalls the core and waits for it. The thread that gives it up becomes a spare. So only one of a worker's threads
// runs tasks at a time, unless the core is stuck in a poll: the thread then ends its own poll without a core.
//
// `mutex_` guards every member that is not const, and hands the core from one thread to the next.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include <rouse/detail/core/list.hpp>
#include <rouse/runtime/runtime.hpp>

#include "scheduler/shared.hpp"
#include "thread/threads.hpp"

namespace rouse::detail {

/// What all the workers of a runtime are started with.
struct WorkerSettings {
  const RuntimeOptions& options;
  const ThreadSettings& thread;
  RunElsewhere run_on_thread_starter = {};  ///< See `start_threads_through`.
};

class Worker {
 public:
  Worker(Shared& shared, std::size_t index, const WorkerSettings& settings) noexcept
      : shared_(shared), index_(index), settings_(settings) {}

  /// Starts the first thread. Returns that thread's priority once `on_thread_start` has run, or throws its exception.
  Priority start();
  /// Joins the threads, once `Shared` is stopping. For the deadline, see `join_thread`.
  void join(WakeTime deadline) noexcept;
  bool is_run_by_this_thread() const noexcept;

 private:
  class ThreadExecutor;

  struct Thread : ListLinks<Thread> {
    std::thread handle;
    std::condition_variable core_is_free;
  };
  using Threads = std::list<Thread>;

  void prepare_thread() const;
  void serve(Threads::iterator self) noexcept;
  void hand_off();
  /// Returns without the core if the core is stuck.
  void take_back(Thread& self) noexcept;
  void pin() const noexcept;

  // The caller of the next functions must hold `mutex_`.
  void add_spare(std::function<bool()> prepare);
  /// Returns false when the thread is to end.
  bool wait_as_spare(Thread& self, std::unique_lock<std::mutex>& guard) noexcept;
  /// The thread that gets the core when the core is free, or null.
  Thread* next_thread() const noexcept { return returning_.is_empty() ? spares_.front() : returning_.front(); }
  bool has_turn(const Thread& thread) const noexcept {
    return holder_ == std::thread::id() && next_thread() == &thread;
  }
  void free_core() noexcept;

  Shared& shared_;
  const std::size_t index_;
  const WorkerSettings& settings_;

  mutable std::mutex mutex_;
  std::thread::id holder_;  ///< The thread that has the core. The id is empty while the core is free.
  bool is_stopping_ = false;
  /// The first thread is in front, and lasts as long as the runtime. The list no longer changes once the worker stops.
  Threads threads_;
  List<Thread> returning_;
  List<Thread> spares_;       ///< The newest spare is in front, so that the others stay idle until they end.
  std::thread last_retired_;  ///< The next thread to retire joins this one, or else `join` does.
};

}  // namespace rouse::detail
