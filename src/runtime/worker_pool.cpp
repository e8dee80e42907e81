#include "runtime/worker_pool.hpp"

#include <sys/prctl.h>

#include "scheduler/monitor.hpp"

namespace rouse::detail {

bool WorkerPool::runs_on_other_threads() const noexcept {
  return !is_stopping() && (workers_.size() > 1 || !workers_.front().is_run_by_this_thread());
}

void WorkerPool::start_cores() {
  while (workers_.size() < parallelism()) {
    const Priority priority = workers_.emplace_back(*this, workers_.size(), settings_).start();
    if (priority != settings_.thread.priority && !thread_starter_) start_thread_starter();
  }
  start_monitor();
}

// Programs may look for the thread by the name that it was released with, so its suffix is not "monitor".
void WorkerPool::start_monitor() {
  monitor_ = start_service_thread(
      [this, monitor = Monitor(*this)]() mutable {
        name_this_thread(settings_.options.thread_name, "watch");
        prctl(PR_SET_TIMERSLACK, 1UL);  // the default slack of 50 µs is longer than the shortest interval
        monitor.run();
      },
      settings_.thread);
}

void WorkerPool::start_thread_starter() {
  thread_starter_ = std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1,
                                                                  .thread_name = settings_.options.thread_name,
                                                                  .max_blocking_threads = 1,
                                                                  .blocking_idle_time = Clock::duration::max()},
                                                   settings_.thread);
  thread_starter_->run([] {});  // This starts its thread now, with the caller's priority.
  settings_.run_on_thread_starter = [this](const std::function<void()>& call) { thread_starter_->run(call); };
}

void WorkerPool::join_cores(WakeTime deadline) noexcept {
  monitor_switch.stop();
  join_thread(monitor_, deadline);
  for (Worker& worker : workers_) worker.join(deadline);
  // While the process exits, a worker that could not be joined may still need that thread.
  if (thread_starter_ && !deadline) thread_starter_->stop({});
}

}  // namespace rouse::detail
