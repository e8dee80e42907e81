#pragma once

#include <string>
#include <thread>

#include "runtime/watch_switch.hpp"

namespace rouse::detail {

class WorkerPool;

/// A thread that hands the tasks of a worker that is stuck in one poll to the other workers, and the driver too.
class Watch {
 public:
  void start(WorkerPool& pool, std::string name);
  void stop() noexcept;
  void turn_on() noexcept { switch_.turn_on(); }

 private:
  void run(WorkerPool& pool);

  WatchSwitch switch_;
  std::thread thread_;
};

}  // namespace rouse::detail
