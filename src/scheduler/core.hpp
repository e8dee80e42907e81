// A core is everything that a thread needs to run a runtime's tasks. A runtime has one core for each worker.
//
// Who may touch what:
//   remote()        Any thread. Other threads reach the core's queues only through its `Remote`.
//   all the rest    The one thread that has the core. That thread has a live `Core::Guard`, and no suspended poll.
//
// A core is tied to no thread. One thread may give it up and another may take it, if the hand-over between them is
// synchronised. `core.cpp` runs tasks, `tick.cpp` decides what a tick runs and when it ends, and `search.cpp` steals
// and parks.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/override.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "scheduler/clock_pacer.hpp"
#include "scheduler/lifo_slot.hpp"
#include "scheduler/remote.hpp"
#include "scheduler/run_queues.hpp"
#include "scheduler/steal_back_off.hpp"

namespace rouse::detail {

struct BlockedPoll;
class Shared;
enum class RunResult;

class alignas(cache_line) Core final : public ForkQueue {
 public:
  /// Gives the core to the calling thread until the end of the block, so that its spawns and wakes go to the core.
  class Guard {
   public:
    /// Without an `executor`, a task that blocks in place keeps the core.
    explicit Guard(Core& core, Executor* executor = nullptr) noexcept;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    Core& core_;
    Override<ThreadContext> context_;
  };

  Core(Shared& shared, std::size_t index, bool has_peers, bool histograms);

  Remote& remote() noexcept { return remote_; }
  bool belongs_to_this_thread() const noexcept;

  // The three steps from which a loop around a core is made; see `run_worker.hpp`.

  /// Collects the due timers, the events and the injected tasks, picks a group, and runs that group's tasks for about
  /// `tick_length` at most. It never waits. Returns false if there was no task to run, or if the runtime is stopping.
  bool tick() noexcept;
  /// Looks for a task in the other cores' queues too, for some microseconds at most. If this returns true, the next
  /// `tick` runs that task first, or else the core is recalled. If it returns false, `park` must follow.
  bool search() noexcept;
  /// Sleeps until the core is unparked, an event comes, a timer is due or `deadline` has come. If this returns true,
  /// `search` must follow. It returns false if the runtime is stopping.
  bool park(WakeTime deadline = {}) noexcept;

  // The two halves of a park in which a host's loop does the waiting; see `run_in_host.hpp`. They are for a runtime
  // that has one core and a driver.

  /// May follow a tick or a failed search. The driver's descriptor is readable whenever `park` would have returned, and
  /// at once if tasks are left, in which case this returns true.
  bool park_in_host() noexcept;
  /// `tick` must follow. From now on, the core reads the clock after `polls_between_readings` polls at most.
  void unpark_in_host(unsigned polls_between_readings) noexcept;

  // A task calls these from inside `tick`, to block while another thread has the core.

  /// False inside a waker that the core calls for a timer or the driver, since the core cannot be given up there.
  bool can_suspend_poll() const noexcept { return !is_collecting_; }
  /// Puts the running task in the registry and `poll` among the blocked polls, where reports and a shutdown will look
  /// for them. The caller removes `poll` again.
  void register_blocked_poll(BlockedPoll& poll, const char* undrained) noexcept;
  /// Gives up the core, after `register_blocked_poll`. The thread is an outside thread from then on, but stays in its
  /// task. It may end the poll without the core, and `tick` then returns false at once.
  void suspend_poll() noexcept;
  /// Takes the core back, which no other thread may have by now.
  void resume_poll() noexcept;

  // `Shared` calls these for a spawn or a wake on the thread that has the core.

  void push_spawned(TaskHeader& task) noexcept;
  void push_woken(TaskHeader& task) noexcept;
  /// Wakes a task that looks idle, and takes over a reference to it.
  void wake(TaskHeader& task) noexcept;

  void announce_forks() noexcept override;

 private:
  using TimePoint = std::chrono::steady_clock::time_point;
  struct Runner;

  /// A task whose `running` flag this core has set, or null.
  struct Runnable {
    TaskHeader* task = nullptr;
    bool cancelled = false;
  };

  void attach_thread() noexcept;
  void detach_thread() noexcept;

  // Running tasks.
  Runnable next_runnable(TaskHeader* preferred) noexcept;
  Runnable take_lifo_task() noexcept;
  bool run(Runnable runnable) noexcept;
  void end_run_without_core(TaskHeader& task, RunResult result) noexcept;

  // Filling the local queues.
  void enqueue(LocalTaskQueue& queue, TaskHeader& task) noexcept;
  void overflow(TaskHeader& task) noexcept;
  void push_lifo(TaskHeader& task) noexcept;
  void empty_lifo_slot() noexcept;
  void notify_peers() noexcept;
  void monitor_hidden_task() noexcept;

  // The course of a tick.
  bool begin_tick() noexcept;
  void enter_group(RunQueues& queues, TimePoint now) noexcept;
  bool begin_turn() noexcept;
  bool end_turn() noexcept;
  std::chrono::nanoseconds charge_time() noexcept;
  void end_tick() noexcept;

  // Finding the tasks for a tick.
  void collect(TimePoint now) noexcept;
  void fire_timers(TimePoint now) noexcept;
  bool try_poll_driver() noexcept;
  void poll_and_unlock(Driver& driver) noexcept;
  void take_injected(RunQueues& queues) noexcept;
  RunQueues* pick_group(Remote* victim) noexcept;
  template <class HasTasks>
  RunQueues* least_served_group(HasTasks has_tasks) noexcept;
  Remote* next_peer() noexcept;

  // Stealing, searching and parking.
  void steal(Remote& victim, RunQueues& queues, std::size_t most = batch_size) noexcept;
  TaskHeader* make_task_of(Stealable* fork) noexcept;
  void balance_with(Remote& peer, RunQueues& queues, TimePoint now) noexcept;
  TaskHeader* search_all_queues() noexcept;
  TaskHeader* take_first_task(Remote* victim) noexcept;
  Driver* begin_park() noexcept;
  void sleep_until_unparked(Driver* driver, WakeTime deadline) noexcept;
  void withdraw_from_parked() noexcept;
  void end_park(Driver* driver, TimePoint now) noexcept;

  Remote remote_;
  Shared& shared_;
  const std::size_t index_;
  LifoSlot lifo_slot_;
  unsigned lifo_polls_ = 0;  ///< How many polls in a row have come from the LIFO slot.

  // A tick runs one group, and consists of turns. A turn runs one of that group's queues.
  RunQueues* queues_ = nullptr;
  LocalTaskQueue* queue_ = nullptr;
  std::uint32_t polls_left_in_turn_ = 0;
  TaskHeader* found_by_search_ = nullptr;  ///< Kept out of the queues, where it would unpark a peer for nothing.

  StealProfit steal_profit_;
  ClockPacer pacer_;
  std::uint64_t polls_at_next_reading_ = 0;
  TimePoint last_reading_;
  TimePoint tick_end_;
  TimePoint next_driver_poll_;
  std::chrono::nanoseconds last_tick_length_ = {};
  double virtual_time_at_pick_ = 0;  ///< The running group's virtual time when the core picked it.
  std::size_t last_peer_;

  bool is_collecting_ = false;  ///< The core is calling the wakers of timers or of the driver.
  bool spinning_pays_ = true;   ///< The last park was short, so more tasks are likely to come soon.
  bool is_searching_ = false;   ///< `Idle` counts this core as searching.
  bool has_thread_ = false;
  const bool has_peers_;
};

}  // namespace rouse::detail
