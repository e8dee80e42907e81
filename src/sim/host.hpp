#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <source_location>
#include <string>

#include <rouse/sim/host.hpp>
#include <rouse/sync/notify.hpp>

#include "sim/disk/disk.hpp"
#include "sim/event_queue.hpp"
#include "sim/process.hpp"

namespace rouse::detail {

/// A simulated machine. The simulation keeps every host until its own end, so a reference to one stays valid.
///
/// The latest process of a host is its current one. That process runs until it begins cancelling, which it does when
/// its program ends, when it is killed, when the host crashes, or when the simulation shuts down.
class SimHost {
 public:
  /// The host starts with a process that has no tasks.
  SimHost(Simulation& own_simulation, HostIndex own_index, std::string own_name, const HostOptions& own_options);

  /// The test's own host is the first.
  bool is_test() const noexcept { return index == 0; }
  SimProcess& process() noexcept { return processes.back(); }
  const SimProcess& process() const noexcept { return processes.back(); }
  bool is_running() const noexcept { return !process().is_cancelling(); }
  /// True unless a process that has stopped still has tasks.
  bool is_drained() const noexcept { return draining_tasks == 0; }
  Clock::time_point now() const noexcept;
  double clock_drift() const noexcept;

  /// Runs the program in the current process, which has no tasks yet.
  void start(std::function<Task<>()> program, std::source_location place);
  void restart();
  void pause() noexcept;
  void resume() noexcept;
  void signal(int number);
  void kill(std::string_view why) noexcept;
  void crash() noexcept;
  void set_clock(Clock::time_point reading, double drift) noexcept;
  /// Drops the program, which may hold a handle that keeps the simulation alive.
  void forget_program() noexcept { program_ = nullptr; }
  /// Adds to the timeline of a failure.
  void record(std::string_view what) const noexcept;
  /// Tells the fault injector, if there is one, that the program has sent a message or written to its disk.
  void note_output() const noexcept;

  Simulation& simulation;
  const HostIndex index;
  const std::string name;
  const HostOptions options;
  SimDisk disk;
  std::list<SimProcess> processes;

  /// False from a crash until the restart. A host with power refuses a connection, and one without does not answer.
  bool has_power = true;
  bool is_removed = false;         ///< The host's cluster is gone.
  std::size_t draining_tasks = 0;  ///< The live tasks of the processes that are cancelling.
  Notify changed;                  ///< Is notified when the host stops, and when it is drained.

 private:
  void add_process();
  void record_down(std::string_view why) const noexcept;
  void spawn_program(Duration delay);
  void start_next_process(Duration delay);
  Task<> run_program(Duration delay);

  std::function<Task<>()> program_;
  std::source_location added_at_;
  std::size_t processes_since_crash_ = 0;
  bool has_fatal_signal_ = false;  ///< A signal kills the paused process once it resumes.
};

}  // namespace rouse::detail
