#include "scheduler/monitor.hpp"

namespace rouse::detail {

// A core counts as stuck when two checks in a row find it in the same poll. So a request to hurry brings one check at
// once, and the next after a short interval.
void Monitor::run() noexcept {
  MonitorSwitch& monitor_switch = shared_.monitor_switch;
  while (!monitor_switch.is_stopped()) {
    const bool was_off = monitor_switch.wait_until_on([&] { return shared_.idle.all_parked(); });
    const bool may_hurry = shared_.long_polls.are_expected();
    if (may_hurry && !was_off && monitor_switch.take_hurry_request()) {
      monitor_switch.sleep(hurried_interval());
    } else {
      const bool has_idle_peer = shared_.remotes().size() > 1 && shared_.idle.counts().parked() > 0;
      monitor_switch.sleep(has_idle_peer ? longest_monitor_interval : busy_monitor_interval, may_hurry);
    }
    if (!monitor_switch.is_stopped()) check();
  }
}

std::chrono::nanoseconds Monitor::hurried_interval() const noexcept {
  return shortest_monitor_interval * (1U << checks_since_long_poll_ / checks_before_backing_off);
}

void Monitor::check() noexcept {
  bool has_seen_long_poll = shared_.long_polls.take_report();
  const bool has_parked_core = shared_.idle.counts().parked() > 0;
  const auto now = steady_now();
  for (Remote* remote : shared_.remotes()) {
    // A core whose polls have suddenly become slow is counting on them to be quick.
    remote->is_interrupted.store(true, std::memory_order_relaxed);
    LastPoll& last = last_polls_[remote->index];
    if (const std::uint64_t polls = remote->current_poll.polls(); polls != last.number) {
      last = {.number = polls, .first_seen = now};
      continue;
    }
    if (shared_.remotes().size() == 1) continue;
    // A core that is in no poll is parked, and has nothing to take, or else it is stuck in a callback or a destructor.
    if (remote->current_poll.read()) {
      has_seen_long_poll = has_seen_long_poll || now - last.first_seen >= long_poll;
      if (has_parked_core) remote->timers.leave_to_timer_thread();
    }
    // The monitor has no core, so this wake sends the task to the injection queue.
    if (TaskHeader* task = remote->steal_lifo_task()) task->deliver_wake();
    remote->steal_back_off.end();
    // The stuck core notified its peers without a fence, and may have missed one that was just parking. And if no core
    // is polling the driver, one is unparked to do so. It finds no task, and parks again in the driver.
    if (remote->has_work_to_steal() || shared_.driver_lock.is_free()) shared_.notify();
  }
  if (has_seen_long_poll) checks_since_long_poll_ = 0;
  const bool expects_more = hurried_interval() < longest_monitor_interval;
  if (expects_more) ++checks_since_long_poll_;
  shared_.long_polls.expect(expects_more);
}

}  // namespace rouse::detail
