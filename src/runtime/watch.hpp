#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <thread>

#include <rouse/runtime/runtime.hpp>

#include "runtime/watch_switch.hpp"

namespace rouse::detail {

class WorkerPool;

/// A thread that ticks while a pool's workers are awake, to look for one that is stuck in a poll.
class Watch {
 public:
  void start(WorkerPool& pool, std::string name, const char* suffix, std::chrono::nanoseconds tick,
             std::function<void()> on_tick);
  void stop() noexcept;
  void turn_on() noexcept { switch_.turn_on(); }

 private:
  WatchSwitch switch_;
  std::thread thread_;
};

/// Has the pool's `watch` hand a stuck worker's tasks to the other workers, and the driver too.
void start_rescues(WorkerPool& pool, const RuntimeOptions& options);
/// Has its `stall_watch` call `on_stall`.
void start_stall_reports(WorkerPool& pool, const RuntimeOptions& options);

}  // namespace rouse::detail
