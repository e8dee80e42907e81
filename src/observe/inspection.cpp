#include "observe/inspection.hpp"

#include <algorithm>
#include <mutex>
#include <span>
#include <vector>

namespace rouse::detail {
namespace {

/// A queue seems empty for an instant while another thread is stealing from it.
constexpr unsigned attempts_at_a_queue = 12;

/// Takes at most as many tasks as the queue holds at the start, so that a busy producer cannot keep the call going.
template <class Depth, class Take>
std::vector<TaskHeader*> take_all(Depth depth, Take take) {
  std::vector<TaskHeader*> tasks(depth());
  std::span<TaskHeader*> unfilled = tasks;
  for (unsigned attempt = 0; !unfilled.empty() && depth() > 0 && attempt < attempts_at_a_queue;) {
    const std::size_t taken = take(unfilled);
    if (taken == 0) back_off(attempt++);
    unfilled = unfilled.subspan(taken);
  }
  tasks.resize(tasks.size() - unfilled.size());
  return tasks;
}

/// The tasks go back in batches, so that the cores can run the first of them while the rest are registered.
void register_and_inject(Shared& shared, GroupIndex group, std::span<TaskHeader* const> tasks) noexcept {
  const std::size_t last_registry = shared.remotes().size();
  Registry& unpolled = shared.registry(last_registry);
  while (!tasks.empty()) {
    const auto batch = tasks.first(std::min(tasks.size(), batch_size));
    tasks = tasks.subspan(batch.size());
    for (TaskHeader* task : batch) {
      task->state.clear_running();
      if (task->is_registered) continue;
      unpolled.number(*task, last_registry);
      unpolled.add(*task);
    }
    shared.inject_again(group, batch);
  }
}

// A queue cannot be read in place, so this takes its tasks as a thief would, and injects them again.
void register_group(Shared& shared, GroupIndex group) {
  const auto visit_local_queues = [&] {
    for (const Remote* remote : shared.remotes()) {
      RunQueues& queues = remote->queues(group);
      for (LocalTaskQueue* queue : {&queues.events, &queues.ready, &queues.yielded}) {
        register_and_inject(
            shared, group,
            take_all([&] { return queue->size(); }, [&](std::span<TaskHeader*> out) { return queue->take_half(out); }));
      }
    }
  };
  InjectionQueue& injected = shared.injection_queue(group);
  const std::size_t last_consumer = shared.remotes().size();
  visit_local_queues();
  register_and_inject(shared, group,
                      take_all([&] { return injected.size(); },
                               [&](std::span<TaskHeader*> out) { return injected.pop(last_consumer, out); }));
  visit_local_queues();  // The cores may have taken injected tasks meanwhile.
}

}  // namespace

void register_queued_tasks(Shared& shared) {
  for (std::size_t group = 0; group < shared.groups().size(); ++group)
    register_group(shared, static_cast<GroupIndex>(group));
}

std::optional<TaskLabel> label_of_poll(Shared& shared, const Remote& remote, const CurrentPoll::Snapshot& poll) {
  TaskHeader* task = poll.registered_task;
  if (!task) return TaskLabel{shared.task_id(remote.index, poll.serial), {}, poll.spawned_at};

  // While the poll lasts, the task is in some registry. It cannot leave and be destroyed while all are frozen.
  std::vector<std::unique_lock<SpinLock>> frozen(shared.remotes().size() + 1);
  for (std::size_t index = 0; index < frozen.size(); ++index) frozen[index] = shared.registry(index).freeze();
  if (!remote.current_poll.is_in(poll)) return std::nullopt;
  const Waker reference = LentWaker(*task).get();
  frozen.clear();
  return TaskLabel{task->id(), std::string(task->name()), task->spawned_at};
}

}  // namespace rouse::detail
