// How a thread waits until a pool has no tasks, or no spawners either.
#include "runtime/worker_pool.hpp"
#include "thread/exit.hpp"

namespace rouse::detail {

std::shared_ptr<Scheduler> WorkerPool::lease() {
  ++leases_made_;
  return {this, [pool = shared_from_this()](Scheduler*) {
            if (++pool->leases_ended_ == pool->leases_made_ && pool->has_threads()) pool->wake_waiters();
          }};
}

// No counter of live tasks is shared. When none is left all workers go to sleep, and the last of them does the sum.
// It and a new waiter each write, fence and read, so one of them sees the other.
void WorkerPool::all_workers_sleep() noexcept {
  full_fence();
  if (waiters_ > 0 && has_reached(Until::no_tasks)) wake_waiters();
}

bool WorkerPool::wait(Until until, WakeTime deadline) {
  if (!deadline && own_thread_is_exiting()) return has_reached(until);  // the task that has called exit() never ends
  std::unique_lock guard(waiters_mutex_);
  ++waiters_;
  full_fence();
  const auto reached = [&] { return has_reached(until); };
  bool in_time = true;
  if (deadline) {
    in_time = waiters_wake_.wait_until(guard, *deadline, reached);
  } else {
    waiters_wake_.wait(guard, reached);
  }
  --waiters_;
  return in_time;
}

void WorkerPool::wake_waiters() noexcept {
  full_fence();  // so that the last spawner and the last worker cannot both miss what the other counted
  const std::lock_guard guard(waiters_mutex_);
  waiters_wake_.notify_all();
}

// The counts only grow, and the ends are read before the beginnings. If they are equal, nothing was alive in between.
bool WorkerPool::has_reached(Until until) const noexcept {
  const bool with_spawners = until == Until::no_tasks_or_spawners;
  const std::uint64_t ended = sum_over_workers(&Core::finished) + (with_spawners ? leases_ended_.load() : 0);
  return ended == tasks_spawned() + (with_spawners ? leases_made_.load() : 0);
}

std::uint64_t WorkerPool::tasks_spawned() const noexcept {
  std::uint64_t sum = sum_over_workers(&Core::spawned);
  for (const Entrance& entrance : entrances_) sum += entrance.spawned.get();
  return sum;
}

std::uint64_t WorkerPool::sum_over_workers(Counter Core::* counter) const noexcept {
  std::uint64_t sum = 0;
  for (const auto& worker : workers) sum += ((*worker).*counter).get();
  return sum;
}

}  // namespace rouse::detail
