#include "runtime/worker_pool.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <string>

#include "core/chaos.hpp"
#include "core/thread_ambient.hpp"
#include "core/threads.hpp"
#include "runtime/debuggers.hpp"

namespace rouse::detail {

WorkerPool::WorkerPool(const RuntimeOptions& options)
    : Scheduler(options.max_tasks, options.workers + 1, options.on_unhandled_exception),
      injected(options.workers + entrance_count, options.workers + 1),
      parking(options.workers),
      outside(options.histograms),
      tracer(*this, options.trace_events),
      fork_generation_(fork_generation()),
      blocking_(std::make_shared<BlockingPool>(options)) {
  while (workers.size() < options.workers) workers.push_back(std::make_unique<Worker>(*this, workers.size(), options));
}

void WorkerPool::start(TaskHeader& task) noexcept {
  const Ambient& here = thread_ambient;
  if (here.scheduler == this && here.worker != nullptr) [[likely]] {
    if (here.shielded && cancelling_) task.exempt_from_shutdown = true;
    return here.worker->push_spawned(task);
  }

  const std::size_t entrance = thread_number() % entrance_count;
  std::unique_lock guard(entrances_[entrance].lock);
  if (closed_ && !task.has_parent_on_worker) {
    guard.unlock();
    return drain_on_this_thread(task);
  }
  entrances_[entrance].spawned.add();
  outside.note_spawn(task);
  inject(entrance, task);
}

void WorkerPool::schedule(TaskHeader& task) noexcept {
  const Ambient& here = thread_ambient;
  if (here.scheduler == this && here.worker != nullptr) [[likely]]
    return here.worker->push_woken(task);
  if (!has_threads()) return;

  const std::size_t entrance = thread_number() % entrance_count;
  racy_point();
  const std::lock_guard guard(entrances_[entrance].lock);
  outside.note_wake(task);
  inject(entrance, task);
}

void WorkerPool::inject(std::size_t entrance, TaskHeader& task) noexcept {
  injected.push(workers.size() + entrance, std::array{&task});
  parking.notify_without_fence();
}

bool WorkerPool::has_threads() const noexcept { return fork_generation_ == fork_generation(); }

void WorkerPool::check_usable() const {
  if (!has_threads()) {
    throw_usage_error("this Runtime was made before fork(), and has no threads in the child: make a new one here");
  }
  refuse_in_simulation();
}

void WorkerPool::refuse_in_simulation() {
  if (thread_ambient.simulation != nullptr) {
    throw_usage_error("a Runtime cannot work inside a simulation, which replays no real threads: use rouse::spawn()");
  }
}

void WorkerPool::start_threads(const RuntimeOptions& options) {
  threads_.reserve(workers.size());
  for (const auto& owned : workers) {
    std::promise<void> started;
    std::future<void> has_started = started.get_future();
    threads_.emplace_back([this, &worker = *owned, &options, on_stop = options.on_thread_stop,
                           started = std::move(started)]() mutable {
      try {
        name_this_thread(options.thread_name, std::to_string(worker.index));
        if (options.on_thread_start) options.on_thread_start(worker.index);
      } catch (...) {
        return started.set_exception(std::current_exception());
      }
      started.set_value();
      worker.run();
      try {
        if (on_stop) on_stop(worker.index);
      } catch (...) {
        report(*handler(), {.exception = std::current_exception(), .task_name = "on_thread_stop", .spawned_at = {}});
      }
    });
    has_started.get();
  }
  // A lone worker has nobody to hand its tasks to.
  if (workers.size() > 1) start_rescues(*this, options);
  if (options.on_stall) start_stall_reports(*this, options);
  show_to_debuggers(*this);
}

// Workers read the flag before each poll, which covers the tasks that are queued or have yet to be spawned.
void WorkerPool::cancel_tasks() {
  if (cancelling_.exchange(true)) return;
  for_each_listed_task([](TaskHeader& task) {
    if (!task.exempt_from_shutdown) task.cancel();
  });
}

void WorkerPool::close() noexcept {
  closed_ = true;
  wait_for_visitors();
}

void WorkerPool::stop_threads() noexcept {
  hide_from_debuggers(*this);
  stall_watch.stop();
  watch.stop();
  parking.stop();
  for (std::thread& thread : threads_) thread.join();
  wait_for_visitors();
  if (driver_) driver_->stop();
  blocking_->stop();
}

Result<std::shared_ptr<Driver>> WorkerPool::driver(Result<std::shared_ptr<Driver>> (*make)()) {
  if (parking.seat.driver()) return driver_;
  const std::lock_guard guard(installing_driver_);
  if (!driver_) {
    Result<std::shared_ptr<Driver>> made = make();
    if (!made) return made;
    driver_ = *std::move(made);
    parking.seat.install(*driver_);
    watch.turn_on();
  }
  return driver_;
}

void WorkerPool::wait_for_visitors() noexcept {
  for (Entrance& entrance : entrances_) {
    const std::lock_guard guard(entrance.lock);
  }
}

void WorkerPool::for_each_listed_task(const std::function<void(TaskHeader&)>& visit) {
  for (std::size_t index = 0; index <= workers.size(); ++index) registry(index).for_each(visit);
}

bool WorkerPool::has_queued_tasks() const noexcept {
  return injected.size() > 0 ||
         std::ranges::any_of(workers, [](const auto& worker) { return worker->has_work_to_steal(); });
}

}  // namespace rouse::detail
