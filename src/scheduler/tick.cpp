// What a tick runs, and when it ends. All of it runs on the thread that has the core.
#include <algorithm>
#include <array>
#include <span>

#include "scheduler/core.hpp"
#include "scheduler/shared.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

bool Core::begin_tick() noexcept {
  const TimePoint now = steady_now();
  RunQueues* queues = nullptr;
  if (found_by_search_) {
    queues = &remote_.queues(found_by_search_->state.group());
  } else {
    empty_lifo_slot();
    if (remote_.queue_depth() > 0) {
      // The last tick has left tasks, so the core is busy. A busy core fires its own timers, unless a peer is idle and
      // a long poll is expected. The timer thread would then wait for the stuck core, while the peer could be running
      // the timers' tasks.
      const bool has_idle_peer = shared_.long_polls.are_expected() && shared_.idle.counts().parked() > 0;
      has_idle_peer ? remote_.timers.leave_to_timer_thread() : remote_.timers.take_from_timer_thread();
      shared_.monitor_switch.turn_on();
    }
    collect(now);
    // A core that has no task, and gets none from an injection queue, steals only as a searcher, which `Idle` counts.
    if (remote_.queue_depth() == 0 && !pick_group(nullptr)) return false;
    Remote* peer = next_peer();
    queues = pick_group(peer);
    if (!queues) return false;
    if (peer) balance_with(*peer, *queues, now);
  }
  enter_group(*queues, now);
  // A peer that finds no task parks in the driver, where it gets the events that come during a long poll.
  const bool needs_peer_in_driver = shared_.driver_lock.is_free() && shared_.long_polls.are_expected();
  if (remote_.queue_depth() > (found_by_search_ ? 0 : 1) || needs_peer_in_driver) notify_peers();
  begin_turn();
  return true;
}

void Core::enter_group(RunQueues& queues, TimePoint now) noexcept {
  queues_ = &queues;
  queue_ = &queues.ready;
  polls_left_in_turn_ = 1;
  tls_context.services.group = queues.group;
  remote_.tick.group.store(queues.group, std::memory_order_relaxed);
  remote_.tick.began.store(now, std::memory_order_relaxed);
  last_reading_ = now;
  tick_end_ = now + tick_length;
  polls_at_next_reading_ = remote_.current_poll.polls() + pacer_.polls();
}

// Picks the queue that runs next, and notifies the peers if more than one task is queued. Returns false if the group
// has no task in this core's queues.
bool Core::begin_turn() noexcept {
  // When `events` runs empty, it is refilled at once. So a flood of events can use its whole head start, and does not
  // wait for the next tick to bring more.
  if (queue_ == &queues_->events && queue_->size() == 0) {
    const bool has_due_timers = remote_.timers.has_due(last_reading_);
    if (has_due_timers) fire_timers(last_reading_);
    if (has_due_timers && remote_.queue_depth() > 1) notify_peers();  // The tasks may be in other groups.
    take_injected(*queues_);
  }
  const RunQueues::Turn turn = queues_->next_turn();
  queue_ = turn.queue ? turn.queue : &queues_->ready;  // The LIFO slot may still have a task.
  const std::uint64_t polls = remote_.current_poll.polls();
  const std::uint64_t until_reading = polls_at_next_reading_ > polls ? polls_at_next_reading_ - polls : 1;
  polls_left_in_turn_ = static_cast<std::uint32_t>(std::min<std::uint64_t>(turn.polls, until_reading));
  if (has_peers_ && queues_->size() > 1) notify_peers();
  return turn.queue != nullptr;
}

// Returns false if the tick is over.
[[gnu::noinline]] bool Core::end_turn() noexcept {
  const std::uint64_t polls = remote_.current_poll.polls();
  if (polls >= polls_at_next_reading_ || remote_.is_interrupted.load(std::memory_order_relaxed)) {
    remote_.is_interrupted.store(false, std::memory_order_relaxed);
    pacer_.note_reading(charge_time());
    polls_at_next_reading_ = polls + pacer_.polls();
    // If the polls suddenly become slow, only the monitor can cut this count short.
    if (pacer_.polls() > most_unmonitored_polls) shared_.monitor_switch.turn_on();
    if (last_reading_ >= tick_end_ || remote_.timers.has_due(last_reading_)) return false;
  }
  begin_turn();
  return true;
}

// Charges the time since the last reading of the clock to the queue whose turn it is, and returns that time. Quick
// polls from other queues may be part of it, which evens out over many readings.
std::chrono::nanoseconds Core::charge_time() noexcept {
  const TimePoint now = std::max(steady_now(), last_reading_);
  const std::chrono::nanoseconds elapsed = now - std::exchange(last_reading_, now);
  queues_->charge(queue_, elapsed);
  if (!has_peers_) return elapsed;
  if (const auto [thief, tasks] = remote_.steal_back_off.take_theft(); thief) steal_profit_.note_steal(*thief, tasks);
  steal_profit_.note_work(elapsed);
  if (elapsed >= long_poll) shared_.long_polls.report();
  // Polls that have become slow are worth stealing again at once.
  if (remote_.steal_back_off.end(elapsed >= long_poll ? TimePoint::max() : now) && remote_.has_work_to_steal())
    notify_peers();
  return elapsed;
}

void Core::end_tick() noexcept {
  last_tick_length_ = last_reading_ - remote_.tick.began.load(std::memory_order_relaxed);
  queues_->shrink();
  GroupTable& groups = shared_.groups();
  if (groups.size() == 1) return;
  queues_->unreported_time += last_tick_length_;
  if (queues_->unreported_time < group_report_interval) return;
  groups.charge(queues_->group, std::exchange(queues_->unreported_time, {}), virtual_time_at_pick_);
}

void Core::collect(TimePoint now) noexcept {
  fire_timers(now);
  // With one group, a new event would wait behind those that are queued, so the driver can wait a little longer. While
  // tasks are rare, a core without any leaves the driver to `park`, which would find the same events.
  const bool has_backlog = shared_.groups().size() == 1 && !remote_.queues(0).has_run_collected_events();
  const bool is_due = now >= (has_backlog ? next_driver_poll_ + driver_delay_with_backlog : next_driver_poll_);
  if (is_due || (spinning_pays_ && remote_.queue_depth() == 0)) {
    next_driver_poll_ = now + tick_length;
    try_poll_driver();
  }
}

// Many timers that are due at once are fired a part at a time, so that their tasks run while they are in the cache.
void Core::fire_timers(TimePoint now) noexcept {
  const Override collecting(is_collecting_, true);
  for (unsigned batches = 0; batches < most_timer_batches && remote_.timers.has_due(now); ++batches)
    remote_.timers.fire_due(now);
}

// Returns false if there is no driver, or if another core has it.
bool Core::try_poll_driver() noexcept {
  Driver* driver = shared_.driver_lock.try_lock();
  if (driver) poll_and_unlock(*driver);
  return driver != nullptr;
}

// The driver calls its wakers on this thread, so their tasks go straight to this core's queues.
void Core::poll_and_unlock(Driver& driver) noexcept {
  const Override collecting(is_collecting_, true);
  driver.poll();
  shared_.driver_lock.unlock();
  // If this core now gets stuck, the monitor unparks another core to wait in the driver.
  if (has_peers_) shared_.monitor_switch.turn_on();
}

// Takes this core's share of the group's injection queue, but no more than would fill a tick or match the other events.
// A flood from outside then neither starves the timers and sockets, nor is starved by them.
void Core::take_injected(RunQueues& queues) noexcept {
  if (!queues.has_run_collected_events()) return;
  InjectionQueue& injected = shared_.injection_queue(queues.group);
  if (const std::size_t waiting = injected.size(); waiting > 0) {
    const std::size_t fitting =
        std::max(pacer_.polls() * std::size_t{tick_length / clock_interval}, queues.events.size());
    std::array<TaskHeader*, batch_size> taken;
    const auto share = std::span(taken).first(std::min({waiting / shared_.remotes().size() + 1, fitting, batch_size}));
    for (TaskHeader* task : share.first(injected.pop(index_, share))) enqueue(queues.events, *task);
  }
  queues.note_collection();
}

// Of the groups that have tasks here, in their injection queues or on `victim`, this picks the one that is owed the
// most time, and brings tasks of that group here. Looking at another core is what makes the shares hold across the
// runtime. Returns null only if this core's queues are empty.
RunQueues* Core::pick_group(Remote* victim) noexcept {
  RunQueues* best = least_served_group([&](const RunQueues& own) {
    return own.size() > 0 || shared_.injection_queue(own.group).size() > 0 ||
           (victim != nullptr && (victim->queues(own.group).size() > 0 || victim->has_forks_of(own.group)));
  });
  if (!best) return nullptr;
  take_injected(*best);
  if (victim && best->size() == 0) steal(*victim, *best);
  // Another core may have been quicker.
  return best->size() > 0 ? best : least_served_group([](const RunQueues& own) { return own.size() > 0; });
}

template <class HasTasks>
RunQueues* Core::least_served_group(HasTasks has_tasks) noexcept {
  const GroupTable& groups = shared_.groups();
  RunQueues* best = nullptr;
  for (std::size_t group = 0, count = groups.size(); group < count; ++group) {
    RunQueues& queues = remote_.queues(group);
    if (!has_tasks(queues)) continue;
    const double time = count == 1 ? 0 : groups.virtual_time(queues.group, queues.unreported_time);
    if (best != nullptr && time >= virtual_time_at_pick_) continue;
    virtual_time_at_pick_ = time;
    best = &queues;
  }
  return best;
}

// Each tick looks at one peer, and so a tick costs the same for any number of cores.
Remote* Core::next_peer() noexcept {
  if (!has_peers_) return nullptr;
  const std::span<Remote* const> remotes = shared_.remotes();
  do {
    last_peer_ = last_peer_ + 1 == remotes.size() ? 0 : last_peer_ + 1;
  } while (last_peer_ == index_);
  return remotes[last_peer_];
}

}  // namespace rouse::detail
