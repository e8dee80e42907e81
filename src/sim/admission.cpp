// How tasks enter and leave a simulation, and what happens if another thread spawns or wakes one.
#include <mutex>
#include <new>
#include <utility>

#include "sim/simulation.hpp"

namespace rouse::detail {

bool Simulation::start(TaskHeader& task) noexcept {
  if (is_current() && !has_ended_) {
    if (const SimProcess& process = SimProcess::of(task); &process == &SimProcess::current()) {
      task.choose_group(thread_context().services.group);
      if (thread_context().poll.shielded && process.is_cancelling()) task.exempt_from_shutdown = true;
    }
    try {
      admit_task(task);
      return true;
    } catch (const std::bad_alloc&) {
      fail_for_memory();
    }
  }
  const std::lock_guard guard(injection_lock_);
  if (!has_ended_) inject(task);
  return !has_ended_;
}

void Simulation::schedule(TaskHeader& task) noexcept {
  if (is_current()) return run_queue_.push(tasks_.at(&task));
  const std::lock_guard guard(injection_lock_);
  inject(task);
}

void Simulation::inject(TaskHeader& task) noexcept {
  injected_.push_back(task);
  has_injected_ = true;
  met_another_thread_ = met_another_thread_ || !is_current();
}

void Simulation::admit_task(TaskHeader& task) {
  if (live_.size() == live_.capacity()) live_.reserve(2 * live_.size() + 1);
  run_queue_.reserve(live_.capacity());
  SimTask& simulated = tasks_[&task] = {.header = &task, .place = live_.size()};
  task.registry = 0;
  task.serial = serials_++;
  live_.push_back(&simulated);
  SimProcess& process = SimProcess::of(task);
  ++process.live_tasks;
  if (process.is_cancelling()) ++process.host.draining_tasks;
  run_queue_.assign_priority(simulated);
  run_queue_.push(simulated);
}

void Simulation::retire(SimTask& task) {
  SimProcess& process = SimProcess::of(*task.header);
  if (--process.live_tasks == 0 && process.is_cancelling() && !process.host.is_test()) process.close_descriptors();
  if (process.is_cancelling() && --process.host.draining_tasks == 0) process.host.changed.notify_all();
  live_.back()->place = task.place;
  live_[task.place] = live_.back();
  live_.pop_back();
  tasks_.erase(task.header);
}

void Simulation::take_injected() {
  if (!has_injected_) return;
  const std::lock_guard guard(injection_lock_);
  while (auto* task = static_cast<TaskHeader*>(injected_.front())) {
    tasks_.contains(task) ? schedule(*task) : admit_task(*task);
    injected_.remove(*task);
  }
  has_injected_ = false;
  if (!std::exchange(met_another_thread_, false)) return;
  fail(std::make_exception_ptr(
      UsageError("another thread woke or spawned a task of a simulation, which cannot replay that: use "
                 "rouse::spawn_blocking() in its place")));
}

}  // namespace rouse::detail
