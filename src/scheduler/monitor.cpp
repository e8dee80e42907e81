#include "scheduler/monitor.hpp"

#include <utility>

namespace rouse::detail {

void Monitor::run() noexcept {
  while (shared_.monitor_switch.wait(shared_.idle, monitor_interval)) check();
}

void Monitor::check() noexcept {
  for (Remote* remote : shared_.remotes()) {
    const std::uint64_t polls = remote->current_poll.polls();
    // This is true of a parked core too, but such a core has nothing to take.
    const bool is_stuck = std::exchange(polls_at_last_check_[remote->index], polls) == polls;
    if (!is_stuck) continue;
    // The monitor has no core, so this wake sends the task to the injection queue.
    if (TaskHeader* task = remote->steal_lifo_task()) task->deliver_wake();
    // The stuck core notified its peers without a fence, and may have missed one that was just parking.
    if (remote->has_work_to_steal()) shared_.notify();
  }
  // If no core is polling the driver, one is unparked to do so. It finds no task, and parks again in the driver.
  if (shared_.driver_lock.is_free()) shared_.notify();
}

}  // namespace rouse::detail
