// The threads that run the cores of a `Runtime`: a worker for each core, and the monitor.
#pragma once

#include <deque>
#include <memory>
#include <thread>

#include "runtime/runtime_state.hpp"
#include "runtime/worker.hpp"

namespace rouse::detail {

class WorkerPool final : public RuntimeState {
 public:
  explicit WorkerPool(const RuntimeOptions& options) : RuntimeState(options) {}

  bool runs_on_other_threads() const noexcept override;

 private:
  void start_cores() override;
  void join_cores(WakeTime deadline) noexcept override;
  void start_monitor();
  void start_thread_starter();

  WorkerSettings settings_{.options = options_, .thread = thread_settings_};
  std::deque<Worker> workers_;
  std::thread monitor_;
  /// A thread that starts threads for the workers. It exists only if `on_thread_start` has changed a worker's priority.
  std::shared_ptr<BlockingPool> thread_starter_;
};

}  // namespace rouse::detail
