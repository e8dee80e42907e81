// How reports get at the tasks of a pool whose workers go on.
#include <algorithm>
#include <vector>

#include "runtime/worker_pool.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// A queue that is being robbed seems empty for an instant.
constexpr unsigned attempts_at_a_queue = 12;
constexpr std::size_t tasks_handed_back_at_once = 256;

/// At most as many as it holds now.
template <class Depth, class Take>
std::vector<TaskHeader*> take_all(Depth depth, Take take) {
  std::vector<TaskHeader*> tasks(depth());
  std::span<TaskHeader*> room = tasks;
  for (unsigned attempt = 0; !room.empty() && depth() > 0 && attempt < attempts_at_a_queue;) {
    const std::size_t taken = take(room);
    if (taken == 0) back_off(attempt++);
    room = room.subspan(taken);
  }
  tasks.resize(tasks.size() - room.size());
  return tasks;
}

}  // namespace

Metrics WorkerPool::metrics() const {
  Metrics metrics;
  const std::uint64_t ended = sum_over_workers(&Core::ended);
  metrics.tasks_spawned = tasks_spawned();
  metrics.tasks_alive = metrics.tasks_spawned - ended;
  metrics.tasks_cancelled = sum_over_workers(&Core::cancellations);
  metrics.injection_queue_depth = injected.size();
  metrics.timers = system_timers_set();
  // These two take locks, which the child of a fork() may have inherited from threads that it lacks.
  if (has_threads()) {
    if (const Driver* driver = parking.seat.driver()) metrics.sockets = driver->sources();
    metrics.blocking = blocking_->metrics();
  }
  for (const auto& worker : workers) {
    metrics.workers.push_back({.polls = worker->current.polls(),
                               .steals = worker->steals.get(),
                               .parks = worker->parks.get(),
                               .queue_depth = worker->queue_depth(),
                               .busy_time = worker->busy.total()});
    worker->probe.add_histograms_to(metrics);
  }
  return metrics;
}

// A queue cannot be read in place, so this takes its tasks as a thief would.
void WorkerPool::list_queued_tasks() {
  const auto list_local_queues = [this] {
    for (const auto& worker : workers) {
      list_and_hand_back(take_all([&] { return worker->queue_depth(); },
                                  [&](std::span<TaskHeader*> room) { return worker->lend_queued(room); }));
    }
  };
  list_local_queues();
  list_and_hand_back(take_all([&] { return injected.size(); },
                              [&](std::span<TaskHeader*> room) { return injected.pop(workers.size(), room); }));
  list_local_queues();  // for what has moved there meanwhile
}

void WorkerPool::list_and_hand_back(std::span<TaskHeader* const> tasks) noexcept {
  while (!tasks.empty()) {
    const auto some = tasks.first(std::min(tasks.size(), tasks_handed_back_at_once));
    tasks = tasks.subspan(some.size());
    for (TaskHeader* task : some) {
      task->state.settle();
      if (task->is_registered) continue;
      unpolled_.number(*task, workers.size());
      unpolled_.add(*task);
    }
    const std::lock_guard guard(entrances_.front().lock);
    injected.push(workers.size(), some);
    parking.notify_without_fence();
  }
}

std::optional<WorkerPool::TaskLabel> WorkerPool::label_of(const Core& worker, const CurrentPoll::Seen& poll) {
  if (!poll.listed) return TaskLabel{task_id(worker.index, poll.serial), {}, poll.spawned_at};

  // While that poll lasts the task is in some registry, which it cannot leave while that is frozen.
  std::vector<std::unique_lock<SpinLock>> frozen(workers.size() + 1);
  for (std::size_t index = 0; index < frozen.size(); ++index) frozen[index] = registry(index).freeze();
  if (!worker.current.is_in(poll)) return std::nullopt;
  const Waker reference = LentWaker(*poll.listed).get();
  frozen.clear();
  return TaskLabel{poll.listed->id(), std::string(poll.listed->name()), poll.listed->spawned_at};
}

}  // namespace rouse::detail
