// A core is everything that a thread needs to run a runtime's tasks. A runtime has one core for each worker.
//
// Who may touch what:
//   remote()        Any thread. Other threads reach the core's queues only through its `Remote`.
//   all the rest    The one thread that has the core, which is the thread with a live `Core::Guard`.
//
// A core is tied to no thread. One thread may destroy its guard and another may make one, if the hand-over between
// them is synchronised. `core.cpp` runs tasks, and `search.cpp` steals and parks.
#pragma once

#include <cstddef>
#include <span>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/override.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "scheduler/lifo_slot.hpp"
#include "scheduler/remote.hpp"

namespace rouse::detail {

class Shared;

class alignas(cache_line) Core final : public ForkQueue {
 public:
  /// Gives the core to the calling thread until the end of the block, so that its spawns and wakes go to the core.
  class Guard {
   public:
    explicit Guard(Core& core) noexcept;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

   private:
    Core& core_;
    Override<ThreadContext> context_;
  };

  Core(Shared& shared, std::size_t index, bool has_peers, bool histograms);

  Shared& shared() const noexcept { return shared_; }
  Remote& remote() noexcept { return remote_; }

  // The three steps from which a loop around a core is made; see `worker.hpp`.

  /// Runs up to `polls_per_tick` tasks that are ready, from the core's own queues, the injection queue and the driver.
  /// It never waits. Returns false if it has run out of tasks.
  bool tick() noexcept;
  /// Looks for a task in the other cores' queues too, for some microseconds at most. If this returns true, the next
  /// `tick` runs that task first. If it returns false, `park` must follow.
  bool search() noexcept;
  /// Sleeps until the core is unparked or an event comes. If this returns true, `search` must follow. It returns false
  /// if the runtime is stopping.
  bool park() noexcept;

  // `Shared` calls these for a spawn or a wake on the thread that has the core.

  void push_spawned(TaskHeader& task) noexcept;
  void push_woken(TaskHeader& task) noexcept;
  /// Takes over a reference to the task, and puts the task in the LIFO slot.
  void push_lifo(TaskHeader& task) noexcept;

  void announce_forks() noexcept override;

 private:
  struct Runner;

  /// A task whose `running` flag this core has set, or null.
  struct Runnable {
    TaskHeader* task = nullptr;
    bool cancelled = false;
  };

  bool belongs_to_this_thread() const noexcept;

  // Running tasks.
  TaskHeader* begin_tick() noexcept;
  Runnable next_runnable(TaskHeader* preferred) noexcept;
  Runnable take_lifo_task() noexcept;
  TaskHeader* refill() noexcept;
  void run(Runnable runnable) noexcept;

  // Filling the local queue.
  void enqueue(TaskHeader& task) noexcept;
  void enqueue_between_polls(TaskHeader& task) noexcept;
  void overflow(TaskHeader& task) noexcept;
  void notify_peers() noexcept;
  TaskHeader* take_injected() noexcept;
  TaskHeader* enqueue_all_but_first(std::span<TaskHeader*> tasks) noexcept;
  bool try_poll_driver() noexcept;
  void poll_and_unlock(Driver& driver) noexcept;

  // Searching and parking.
  TaskHeader* search_all_queues() noexcept;
  TaskHeader* steal() noexcept;
  TaskHeader* steal_fork(Remote& victim) noexcept;
  void sleep_until_unparked(Driver* driver) noexcept;

  Remote remote_;
  Shared& shared_;
  const std::size_t index_;
  LifoSlot lifo_slot_;
  TaskHeader* found_by_search_ = nullptr;  ///< Kept out of the local queue, where it would unpark a peer for nothing.
  unsigned lifo_polls_ = 0;                ///< How many polls in a row have come from the LIFO slot.
  unsigned polls_left_in_tick_ = 0;        ///< A tick that runs out of tasks leaves the rest to the next call.
  bool tick_polls_driver_ = false;
  bool spinning_pays_ = true;  ///< The last park was short, so more tasks are likely to come soon.
  bool is_searching_ = false;  ///< `Idle` counts this core as searching.
  bool has_thread_ = false;
  const bool has_peers_;
  LocalTaskQueue queue_;
};

}  // namespace rouse::detail
