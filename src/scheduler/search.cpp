// What a core does when it has run out of tasks: it searches the other cores' queues, and then it parks. All of it runs
// on the thread that has the core. `shared.hpp` says why no wake-up is lost.
#include <array>

#include <rouse/detail/core/assertion.hpp>

#include "core/chaos.hpp"
#include "scheduler/core.hpp"
#include "scheduler/shared.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

bool Core::search() noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core searches for it");
  ROUSE_ASSERT(found_by_search_ == nullptr, "a tick runs the task that a search has found, before the next search");
  if (shared_.is_stopping()) return false;
  is_searching_ = is_searching_ || shared_.idle.try_begin_search();
  if (!is_searching_) return false;
  found_by_search_ = search_all_queues();
  if (found_by_search_ == nullptr) return false;

  racy_point();
  is_searching_ = false;
  shared_.notify_if_tasks_are_left(shared_.idle.end_search());
  return true;
}

TaskHeader* Core::search_all_queues() noexcept {
  for (unsigned round = 1;; ++round) {
    if (TaskHeader* task = queue_.pop()) return task;  // The driver's wakers fill this queue.
    if (TaskHeader* task = take_injected()) return task;
    if (TaskHeader* task = steal()) return task;
    if (round == search_rounds || !spinning_pays_) return nullptr;
    spin(pauses_between_rounds);
    try_poll_driver();
  }
}

// Each thief starts at a random victim, so that thieves do not all go for the same one.
TaskHeader* Core::steal() noexcept {
  std::array<TaskHeader*, batch_size> stolen;
  const std::span<Remote* const> remotes = shared_.remotes();
  const std::size_t first = tls_context.services.random_below(remotes.size());
  for (std::size_t i = 0; i < remotes.size(); ++i) {
    Remote& victim = *remotes[(first + i) % remotes.size()];
    if (&victim == &remote_) continue;
    if (const std::size_t count = victim.steal_tasks(stolen); count > 0) {
      remote_.statistics.steals.add(count);
      remote_.probe.note(TraceRecord::Kind::steal, victim.index, count);
      return enqueue_all_but_first(std::span(stolen).first(count));
    }
    if (TaskHeader* task = steal_fork(victim)) return task;
  }
  return nullptr;
}

TaskHeader* Core::steal_fork(Remote& victim) noexcept {
  Stealable* fork = victim.steal_fork();
  TaskHeader* task = fork ? fork->become_task(shared_) : nullptr;
  if (task) {
    remote_.statistics.spawned.add();
    remote_.statistics.steals.add();
    remote_.probe.note(TraceRecord::Kind::steal, victim.index, 1);
  }
  return task;
}

bool Core::park() noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core parks it");
  ROUSE_ASSERT(shared_.is_stopping() || (queue_.size() == 0 && !lifo_slot_.peek() && !found_by_search_),
               "a core parks only when it has no task");
  remote_.statistics.parks.add();
  Driver* driver = shared_.driver_lock.try_lock();
  racy_point();
  const Idle::Counts counts = shared_.idle.begin_park(index_, is_searching_, driver != nullptr);
  // A task may have been queued since the search. If so, this call may pick this very core to be unparked.
  shared_.notify_if_tasks_are_left(counts);
  if (counts.parked() == shared_.remotes().size()) shared_.on_all_parked();

  const auto parked_at = steady_now();
  remote_.statistics.busy.pause(parked_at);
  remote_.probe.note(TraceRecord::Kind::park);
  if (!shared_.is_stopping()) sleep_until_unparked(driver);
  remote_.probe.note(TraceRecord::Kind::unpark);
  const auto unparked_at = steady_now();
  remote_.statistics.busy.resume(unparked_at);
  if (shared_.is_stopping()) return false;

  is_searching_ = true;
  spinning_pays_ = unparked_at - parked_at < short_park;
  shared_.stall_switch.turn_on();
  if (driver) poll_and_unlock(*driver);
  return true;
}

// When this returns, `Idle` counts the core as searching, unless the runtime is stopping.
void Core::sleep_until_unparked(Driver* driver) noexcept {
  racy_point();
  if (driver) {
    const bool was_unparked = remote_.parker.park_in([driver] { driver->park({}); });
    if (was_unparked || shared_.idle.cancel_park(index_)) return;
    // An event has ended the wait, but another thread has picked this core meanwhile. The core must consume that
    // thread's unpark, or else its next park would return while `Idle` still counts it as parked.
  }
  remote_.parker.park();
}

}  // namespace rouse::detail
