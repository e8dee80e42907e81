#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/runtime/blocking.hpp>

#include "io/signal_table.hpp"
#include "io/simulated_system.hpp"
#include "sim/disk/file_system.hpp"

namespace rouse::detail {

class SimHost;
struct SimTask;

/// One run of a host's program. To its tasks it is a runtime of their own, which shuts down when the program ends. The
/// simulation keeps every process until its own end, so a reference to one stays valid.
class SimProcess final : public Scheduler, public BlockingQueue, public SimulatedSystem, private SignalTable {
 public:
  /// `is_dead` is shared with the exception handler, which a task's handle may keep for longer than the simulation.
  SimProcess(SimHost& own_host, ExceptionHandler handler, std::shared_ptr<bool> is_dead = std::make_shared<bool>());

  /// The process of the task that is being polled. Between polls, it is the test's. The caller is in a simulation.
  static SimProcess& current() noexcept { return static_cast<SimProcess&>(*simulated_system()); }
  static SimProcess& of(const TaskHeader& task) noexcept { return static_cast<SimProcess&>(*task.scheduler); }

  /// True once the process has been killed or its host has crashed. Its tasks may still be draining, but nothing that
  /// they do may reach the network or the disk.
  bool is_dead() const noexcept { return *is_dead_; }
  void mark_dead() noexcept;
  /// Closes the sockets and files that are still open, as the kernel does when a process ends.
  void close_descriptors() noexcept;
  using Scheduler::begin_cancelling;

  /// Returns false if the process does not watch the signal.
  bool deliver(int number) noexcept;

  void start(TaskHeader& task) noexcept override;
  void schedule(TaskHeader& task) noexcept override;
  std::shared_ptr<Scheduler> lease() override;
  std::shared_ptr<BlockingQueue> blocking_queue() noexcept override;
  std::size_t parallelism() const noexcept override;

  void push(const std::shared_ptr<BlockingJob>& job) override;
  bool remove(BlockingJob& job) noexcept override { return std::exchange(job.while_queued, nullptr) != nullptr; }

  std::shared_ptr<SignalTable> signal_table() override;
  FileSystem& file_system() noexcept override { return files_; }
  std::shared_ptr<SimulatedSystem> share() noexcept override;

  SimHost& host;

  // The simulation keeps these up to date.
  std::size_t live_tasks = 0;
  bool is_paused = false;
  std::vector<SimTask*> held;  ///< The runnable tasks that a pause has kept from their turn.

 private:
  struct Watched {
    std::size_t subscribers = 0;
    std::uint64_t deliveries = 0;
  };

  Result<void> subscribe(int number) override;
  void unsubscribe(int number) noexcept override { --signals_.at(number).subscribers; }
  std::uint64_t deliveries(int number) const noexcept override;

  const std::shared_ptr<bool> is_dead_;
  std::map<int, Watched> signals_;
  SimFileSystem files_;
};

}  // namespace rouse::detail
