// How a core steals, and what it does when it has run out of tasks: it searches the other cores' queues, and then it
// parks. All of it runs on the thread that has the core. `shared.hpp` says why no wake-up is lost.
#include <algorithm>
#include <array>
#include <span>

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
  steal_profit_.settle(last_reading_);
  is_searching_ = is_searching_ || shared_.idle.try_begin_search();
  if (!is_searching_) return false;
  if (!remote_.is_recalled.load()) {
    found_by_search_ = search_all_queues();
    if (found_by_search_ == nullptr) return false;
  }

  racy_point();
  is_searching_ = false;
  shared_.notify_if_tasks_are_left(shared_.idle.end_search());
  return true;
}

// Each thief starts at a random victim, so that thieves do not all go for the same one.
TaskHeader* Core::search_all_queues() noexcept {
  const std::span<Remote* const> remotes = shared_.remotes();
  for (unsigned round = 1;; ++round) {
    if (TaskHeader* task = take_first_task(nullptr)) return task;
    const std::size_t first = tls_context.services.random_below(remotes.size());
    for (std::size_t i = 0; i < remotes.size(); ++i) {
      Remote* victim = remotes[(first + i) % remotes.size()];
      if (victim == &remote_ || !victim->has_work_for_searchers()) continue;
      if (TaskHeader* task = take_first_task(victim)) return task;
    }
    if (round == search_rounds || !spinning_pays_) return nullptr;
    spin(pauses_between_rounds);
    try_poll_driver();
  }
}

// Returns null only if this core's own queues are empty.
TaskHeader* Core::take_first_task(Remote* victim) noexcept {
  while (RunQueues* queues = pick_group(victim)) {
    LocalTaskQueue* queue = queues->next_turn().queue;
    if (TaskHeader* task = queue ? queue->pop() : nullptr) return task;
  }
  return nullptr;
}

// Takes the older half of the victim's first queue that has tasks of the group, or else its oldest fork. Stolen tasks
// that had yielded go to `ready`, because they were about to run on the victim, and should not wait behind the tasks
// that have yielded here.
void Core::steal(Remote& victim, RunQueues& queues, std::size_t most) noexcept {
  RunQueues& theirs = victim.queues(queues.group);
  std::array<TaskHeader*, batch_size> stolen;
  std::size_t count = 0;
  std::size_t moved = 0;
  std::array sources{&theirs.events, &theirs.ready, &theirs.yielded};
  if (is_searching_ && steal_profit_.steals_in_reverse()) std::ranges::reverse(sources);
  for (LocalTaskQueue* source : sources) {
    if (count > 0 || source->size() == 0) continue;
    count = source->take_half(std::span(stolen).first(std::min(most, batch_size)));
    LocalTaskQueue& queue = source == &theirs.events ? queues.events : queues.ready;
    for (TaskHeader* task : std::span(stolen).first(count)) {
      // A task is registered once it has waited. A new one has no partners yet from which the steal could part it.
      if (task->is_registered) ++moved;
      enqueue(queue, *task);  // From here on, another thief may run and free the task.
    }
  }
  if (count > 0 && is_searching_) {
    steal_profit_.note_steal(victim.steal_back_off, moved);
    victim.steal_back_off.note_theft({&remote_.steal_back_off, moved});
  }
  if (count == 0 && victim.has_forks_of(queues.group)) {
    TaskHeader* task = make_task_of(victim.steal_fork());
    if (task) enqueue(remote_.queues(task->state.group()).ready, *task);
    count = task ? 1 : 0;
  }
  if (count == 0) return;
  // The tasks were in no queue for a moment, in which their core may have decided to park. A searcher has a fence when
  // its search ends, and this one lets a busy core's next `notify_peers` see that core too.
  if (!is_searching_) full_fence();
  remote_.statistics.steals.add(count);
  remote_.probe.note(TraceRecord::Kind::steal, victim.index, count);
}

TaskHeader* Core::make_task_of(Stealable* fork) noexcept {
  TaskHeader* task = fork ? fork->become_task(shared_) : nullptr;
  if (task) remote_.statistics.spawned.add();
  return task;
}

// A core that has tasks of its own steals too: from a peer that is stuck, and now and then from one whose queues are
// clearly longer, so that tasks get equal turns whichever core they are on.
void Core::balance_with(Remote& peer, RunQueues& queues, TimePoint now) noexcept {
  const std::chrono::nanoseconds peers_tick = now - peer.tick.began.load(std::memory_order_relaxed);
  if (peers_tick >= stuck_tick && peers_tick >= 2 * last_tick_length_) {
    // The task is in this core's queues then, though perhaps in another group's.
    if (TaskHeader* task = peer.steal_lifo_task()) task->deliver_wake();
    return steal(peer, queues);
  }
  if (now < queues.next_balance) return;
  queues.next_balance = now + balance_interval;
  const std::size_t own = queues.size();
  const std::size_t theirs = peer.queues(queues.group).size();
  if (theirs > own + own / 8) steal(peer, queues, (theirs - own + 1) / 2);
}

bool Core::park(WakeTime deadline) noexcept {
  ROUSE_ASSERT(shared_.is_stopping() || (remote_.queue_depth() == 0 && !lifo_slot_.peek()),
               "a core sleeps only when it has no task");
  Driver* driver = begin_park();
  const auto parked_at = steady_now();
  remote_.statistics.busy.pause(parked_at);
  if (!shared_.is_stopping()) {
    const WakeTime next_timer = remote_.timers.prepare_to_park(parked_at);
    sleep_until_unparked(driver, !deadline || (next_timer && next_timer < deadline) ? next_timer : deadline);
  }
  const auto unparked_at = steady_now();
  remote_.statistics.busy.resume(unparked_at);
  if (shared_.is_stopping()) return false;
  spinning_pays_ = unparked_at - parked_at < short_park;
  end_park(driver, unparked_at);
  return true;
}

// If tasks are left, `begin_park` unparks this very core. The core keeps the driver lock meanwhile.
bool Core::park_in_host() noexcept {
  empty_lifo_slot();
  Driver* driver = begin_park();
  ROUSE_ASSERT(!has_peers_ && driver != nullptr, "a host's loop waits for the driver of a core that is alone");
  racy_point();
  if (remote_.parker.begin_wait()) return false;
  driver->unpark();
  return true;
}

void Core::unpark_in_host(unsigned polls_between_readings) noexcept {
  remote_.parker.end_wait();
  racy_point();
  withdraw_from_parked();
  pacer_.set_most_polls(polls_between_readings);
  spinning_pays_ = false;  // The host has work of its own.
  end_park(shared_.driver_lock.driver(), steady_now());
  // Tasks may be left from the last visit. A search would take one out of its turn, and charge it to the wrong queue.
  is_searching_ = false;
  shared_.idle.end_search();
}

// Returns the driver, if the core has locked it.
Driver* Core::begin_park() noexcept {
  ROUSE_ASSERT(belongs_to_this_thread(), "only the thread that has a core parks it");
  ROUSE_ASSERT(shared_.is_stopping() || !found_by_search_, "a tick runs the task that a search has found");
  remote_.statistics.parks.add();
  pacer_.restart();
  Driver* driver = shared_.driver_lock.try_lock();
  racy_point();
  const Idle::Counts counts = shared_.idle.begin_park(index_, std::exchange(is_searching_, false), driver != nullptr);
  // A task may have been queued since the search. If so, this call may pick this very core to be unparked.
  shared_.notify_if_tasks_are_left(counts);
  // A thread that has recalled the core or made the driver since the search may have found the core not yet parked.
  if (remote_.is_recalled.load() || (!driver && shared_.driver_lock.is_free())) shared_.unpark(index_);
  if (counts.parked() == shared_.remotes().size()) {
    shared_.on_all_parked();
  } else if (shared_.monitor_switch.wants_hurry_request() &&
             std::ranges::any_of(shared_.remotes(), &Remote::has_hidden_tasks)) {
    shared_.monitor_switch.request_hurry();
  }
  remote_.probe.note(TraceRecord::Kind::park);
  return driver;
}

// When this returns, `Idle` counts the core as searching, unless the runtime is stopping.
void Core::sleep_until_unparked(Driver* driver, WakeTime deadline) noexcept {
  racy_point();
  Parker& parker = remote_.parker;
  const bool was_unparked = driver ? parker.park_in([&] { driver->park(deadline); }) : parker.park(deadline);
  if (!was_unparked) withdraw_from_parked();
}

// If another thread has picked this core meanwhile, the core must consume that thread's unpark. Otherwise its next park
// would return while `Idle` still counts it as parked.
void Core::withdraw_from_parked() noexcept {
  if (!shared_.idle.cancel_park(index_)) remote_.parker.park();
}

void Core::end_park(Driver* driver, TimePoint now) noexcept {
  remote_.probe.note(TraceRecord::Kind::unpark);
  is_searching_ = true;
  remote_.steal_back_off.end();  // The tasks that follow a park may be worth stealing again.
  shared_.stall_switch.turn_on();
  next_driver_poll_ = now + tick_length;
  fire_timers(now);
  if (driver) poll_and_unlock(*driver);
}

}  // namespace rouse::detail
