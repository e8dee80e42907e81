#include "runtime/worker_pool.hpp"

#include <algorithm>
#include <exception>
#include <future>
#include <string>

#include "core/chaos.hpp"
#include "observe/debuggers.hpp"
#include "thread/exit.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

WorkerPool::WorkerPool(const RuntimeOptions& options)
    : Scheduler(options.max_tasks, options.workers + 1, options.on_unhandled_exception),
      injected(options.workers + entrance_count, options.workers + 1,
               [this](std::size_t index) -> Registry& { return registry(index); }),
      parking(options.workers),
      outside(options.histograms),
      tracer(*this, options.trace_events),
      fork_generation_(fork_generation()),
      blocking_(std::make_shared<BlockingPool>(options, thread_settings)) {
  while (workers.size() < options.workers) workers.push_back(std::make_unique<Core>(*this, workers.size(), options));
}

void WorkerPool::start(TaskHeader& task) noexcept {
  const ThreadContext& here = tls_context;
  if (here.services.scheduler == this && here.services.core != nullptr) [[likely]] {
    if (here.poll.shielded && is_cancelling()) task.exempt_from_shutdown = true;
    return here.services.core->push_spawned(task);
  }

  const std::size_t entrance = thread_number() % entrance_count;
  std::unique_lock guard(entrances_[entrance].lock);
  // After a halt, only the exiting thread is told. Another might answer `Cancelled` by ending the process its own way.
  if ((closed_ && !task.has_parent_on_worker) || (halted_ && own_thread_is_exiting())) {
    guard.unlock();
    return drain_on_this_thread(task);
  }
  entrances_[entrance].spawned.add();
  outside.note_spawn(task);
  inject(entrance, task);
}

void WorkerPool::schedule(TaskHeader& task) noexcept {
  const ThreadContext& here = tls_context;
  if (here.services.scheduler == this && here.services.core != nullptr) [[likely]]
    return here.services.core->push_woken(task);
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
  if (tls_context.services.simulation != nullptr) {
    throw_usage_error("a Runtime cannot work inside a simulation, which replays no real threads: use rouse::spawn()");
  }
}

bool WorkerPool::waits_for_this_thread() const noexcept {
  return tls_context.services.scheduler == this || stall_watch.is_this_thread() || blocking_->waits_for_this_thread();
}

bool WorkerPool::runs_during_exit() const noexcept {
  return !halted_ && (threads_.size() > 1 || threads_.front().get_id() != std::this_thread::get_id());
}

// A task that is drained on an outside thread may come after the pool's own blocking threads have been joined.
std::shared_ptr<BlockingQueue> WorkerPool::blocking_queue() noexcept {
  return tls_context.services.core ? blocking_ : nullptr;
}

void WorkerPool::start_threads(const RuntimeOptions& options) {
  threads_.reserve(workers.size());
  for (const auto& worker : workers) start_worker(*worker, options);
  // A lone worker has nobody to hand its tasks to.
  if (workers.size() > 1) start_rescues(*this, options);
  if (options.on_stall) start_stall_reports(*this, options);
  show_to_debuggers(*this);
}

void WorkerPool::start_worker(Core& worker, const RuntimeOptions& options) {
  const auto started = std::make_shared<std::promise<Priority>>();
  std::future<Priority> priority = started->get_future();
  threads_.push_back(
      start_thread(thread_settings, [this, &worker, &options, on_stop = options.on_thread_stop, started] {
        try {
          name_this_thread(options.thread_name, std::to_string(worker.index));
          if (options.on_thread_start) options.on_thread_start(worker.index);
        } catch (...) {
          return started->set_exception(std::current_exception());
        }
        started->set_value(Priority::of_thread(0));
        start_threads_through(&run_on_starter_);
        worker.run();
        try {
          if (on_stop) on_stop(worker.index);
        } catch (...) {
          report({.exception = std::current_exception(), .task_name = "on_thread_stop", .spawned_at = {}});
        }
      }));
  if (priority.get() != thread_settings.priority && !starter_) start_starter(options);
}

void WorkerPool::start_starter(const RuntimeOptions& options) {
  starter_ = std::make_shared<BlockingPool>(RuntimeOptions{.workers = 1,
                                                           .thread_name = options.thread_name,
                                                           .max_blocking_threads = 1,
                                                           .blocking_idle_time = Clock::duration::max()},
                                            thread_settings);
  starter_->run([] {});  // which starts its thread now, from this one
  run_on_starter_ = [this](const std::function<void()>& call) { starter_->run(call); };
}

// Workers read the flag before each poll, which covers the tasks that are queued or have yet to be spawned.
void WorkerPool::cancel_tasks() {
  if (!begin_cancelling()) return;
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
  join_threads({});
  wait_for_visitors();
  if (driver_) driver_->stop();
  blocking_->stop({});
  if (starter_) starter_->stop({});
}

void WorkerPool::halt(WakeTime deadline) noexcept {
  leave_behind();
  halted_ = true;
  begin_cancelling();
  join_threads(deadline);
  blocking_->stop(deadline);
}

void WorkerPool::join_threads(WakeTime deadline) noexcept {
  stall_watch.stop(deadline);
  watch.stop(deadline);
  parking.stop();
  for (std::thread& thread : threads_) join_thread(thread, deadline);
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
