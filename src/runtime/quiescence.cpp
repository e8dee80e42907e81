// How a thread waits until a runtime has no tasks, or until it has neither tasks nor spawners.
#include "runtime/runtime_state.hpp"
#include "runtime/timed_wait.hpp"
#include "thread/exit.hpp"

namespace rouse::detail {

std::shared_ptr<Scheduler> RuntimeState::lease() {
  ++leases_made_;
  return {this, [state = shared_from_this()](Scheduler*) {
            if (++state->leases_ended_ == state->leases_made_ && state->belongs_to_this_process())
              state->wake_waiters();
          }};
}

// The cores share no counter of live tasks. When no task is left all cores park, and the last of them adds up their
// counts. That core and a new waiter each write, fence and read, so one of the two sees the other.
void RuntimeState::on_all_parked() noexcept {
  full_fence();
  if (waiters_ > 0 && has_reached(Until::no_tasks)) wake_waiters();
}

bool RuntimeState::wait(Until until, WakeTime deadline) {
  // The task that has called exit() never ends, so a wait without a deadline would hang.
  if (!deadline && own_thread_is_exiting()) return has_reached(until);
  std::unique_lock guard(waiters_mutex_);
  ++waiters_;
  full_fence();
  const auto reached = [&] { return has_reached(until); };
  bool in_time = true;
  if (deadline) {
    in_time = wait_on_condition(waiters_wake_, guard, *deadline, reached);
  } else {
    waiters_wake_.wait(guard, reached);
  }
  --waiters_;
  return in_time;
}

void RuntimeState::wake_waiters() noexcept {
  full_fence();  // The last spawner and the last core must not both miss what the other has counted.
  const std::lock_guard guard(waiters_mutex_);
  waiters_wake_.notify_all();
}

// The counts only grow, and the counts of what has finished are read before the counts of what has started. If the two
// sums are equal, nothing was alive at the moment between the two readings.
bool RuntimeState::has_reached(Until until) const noexcept {
  const bool with_spawners = until == Until::no_tasks_or_spawners;
  const std::uint64_t ended = sum_over_cores(&CoreStatistics::finished) + (with_spawners ? leases_ended_.load() : 0);
  return ended == tasks_spawned() + (with_spawners ? leases_made_.load() : 0);
}

}  // namespace rouse::detail
