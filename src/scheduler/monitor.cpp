#include "scheduler/monitor.hpp"

#include <algorithm>
#include <utility>

namespace rouse::detail {

// A core counts as stuck when two checks in a row find it in the same poll. So when haste is called for, the first
// check comes as soon as the switch is on. Otherwise the monitor sleeps first, which spares the cores from waking it
// again.
void Monitor::run() noexcept {
  MonitorSwitch& power = shared_.monitor_switch;
  while (!power.is_stopped()) {
    const bool was_off = power.wait_until_on([&] { return shared_.idle.all_parked(); });
    const bool is_in_haste = interval() < longest_monitor_interval;
    if (shared_.remotes().size() == 1 || shared_.idle.counts().parked() == 0) {
      power.sleep(busy_monitor_interval, is_in_haste);
    } else if (!was_off || !is_in_haste) {
      power.sleep(interval());
    }
    if (!power.is_stopped()) check();
  }
}

// The interval for a runtime in which some core is parked, and so could take work over at once.
std::chrono::nanoseconds Monitor::interval() const noexcept {
  const unsigned doublings = checks_since_long_poll_ / checks_before_backing_off;
  return std::min<std::chrono::nanoseconds>(shortest_monitor_interval * (1U << doublings), longest_monitor_interval);
}

void Monitor::check() noexcept {
  bool has_seen_long_poll = shared_.has_seen_long_poll.exchange(false, std::memory_order_relaxed);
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
    if (shared_.remotes().size() == 1 || !remote->current_poll.read()) continue;
    has_seen_long_poll = has_seen_long_poll || now - last.first_seen >= long_poll;
    // The monitor has no core, so this wake sends the task to the injection queue.
    if (TaskHeader* task = remote->steal_lifo_task()) task->deliver_wake();
    if (has_parked_core) remote->timers.leave_to_timer_thread();
    // The stuck core notified its peers without a fence, and may have missed one that was just parking. And if no core
    // is polling the driver, one is unparked to do so. It finds no task, and parks again in the driver.
    if (remote->has_work_to_steal() || shared_.driver_lock.is_free()) shared_.notify();
  }
  if (has_seen_long_poll) {
    checks_since_long_poll_ = 0;
  } else if (interval() < longest_monitor_interval) {
    ++checks_since_long_poll_;
  }
}

}  // namespace rouse::detail
