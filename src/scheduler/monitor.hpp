#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include <rouse/runtime/runtime.hpp>

#include "scheduler/monitor_switch.hpp"

namespace rouse::detail {

class WorkerPool;

/// A thread that ticks while a pool's workers are awake, to look for one that is stuck in a poll.
class Watch {
 public:
  /// A thread that `runs_users_code` has the workers' signal mask, which it would pass on to any child process.
  void start(WorkerPool& pool, std::string name, const char* suffix, std::chrono::nanoseconds tick,
             std::function<void()> on_tick, bool runs_users_code);
  /// The deadline is that of `join_thread`.
  void stop(WakeTime deadline) noexcept;
  bool is_this_thread() const noexcept { return thread_.get_id() == std::this_thread::get_id(); }
  [[gnu::always_inline]] void turn_on() noexcept { switch_.turn_on(); }

 private:
  WatchSwitch switch_;
  std::thread thread_;
};

/// Has the pool's `watch` hand a stuck worker's tasks to the other workers, and the driver too.
void start_rescues(WorkerPool& pool, const RuntimeOptions& options);
/// Has its `stall_watch` call `on_stall`.
void start_stall_reports(WorkerPool& pool, const RuntimeOptions& options);

}  // namespace rouse::detail
