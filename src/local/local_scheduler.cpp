#include "local/local_scheduler.hpp"

#include <unistd.h>

#include <chrono>
#include <memory>
#include <string>
#include <system_error>

#include "io/reactor.hpp"
#include "scheduler/run_in_host.hpp"
#include "thread/exit.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {

/// A `HostVisit`. It ends when `task` is complete, or when the runtime has reached `until`, if either is given.
struct LocalScheduler::Visit {
  void begin() const noexcept {
    if (task) scheduler.start(*task);
  }
  bool is_done() const noexcept { return task ? task->state.is_complete() : until && scheduler.has_reached(*until); }
  void yield_core() const noexcept { scheduler.resume_due_waits(); }

  LocalScheduler& scheduler;
  bool sleeps = true;
  WakeTime deadline = {};
  TaskHeader* task = nullptr;
  std::optional<Until> until = {};
};

// The reactor is made at once, because its epoll descriptor is the one that a host watches.
void LocalScheduler::start_cores() {
  const Result<std::shared_ptr<Driver>> made = driver(Reactor::make);
  if (!made) throw std::system_error(made.error(), "a LocalRuntime cannot open its descriptors");
  fd_ = static_cast<Reactor&>(**made).lend_to_host();
  const Core::Guard guard(core(0));
  core(0).park_in_host();
}

void LocalScheduler::check_may_drive(const char* call) const {
  check_usable();
  if (runs_on_other_threads()) {
    throw UsageError(std::string(call) +
                     " was called on another thread than the one that made the LocalRuntime, which alone may run its "
                     "tasks: use spawn() from here");
  }
  if (is_driven_) {
    throw UsageError(std::string(call) +
                     " was called inside one of the LocalRuntime's own tasks, and a runtime cannot be driven from "
                     "inside itself: use co_await instead");
  }
}

bool LocalScheduler::run_ready(Duration limit) noexcept {
  const std::chrono::steady_clock::time_point deadline(limit.after(system_time()).time_since_epoch());
  return drive({.scheduler = *this, .sleeps = false, .deadline = deadline});
}

void LocalScheduler::run_to_end(TaskHeader& task) noexcept { drive({.scheduler = *this, .task = &task}); }

bool LocalScheduler::wait(Until until, WakeTime deadline) {
  if (runs_on_other_threads() || own_thread_is_exiting()) return RuntimeState::wait(until, deadline);
  check_may_drive("LocalRuntime::shutdown()");
  drive({.scheduler = *this, .deadline = deadline, .until = until});
  return has_reached(until);
}

bool LocalScheduler::drive(Visit visit) noexcept {
  const auto noticing_exit = notice_exit();
  const Override driven(is_driven_, true);
  const VisitEnd end = run_in_host(core(0), this, visit);
  if (end == VisitEnd::stopping || is_stopping()) wait_for_exit();
  return end == VisitEnd::tasks_are_left;
}

void LocalScheduler::wait_for_exit() noexcept {
  for (;;) pause();
}

void LocalScheduler::check_destruction() const noexcept {
  if (!runs_on_other_threads() && is_driven_) {
    fatal("a LocalRuntime was destroyed inside one of its own tasks, and would wait for that task for ever");
  }
  if (runs_on_other_threads() && !has_reached(Until::no_tasks)) {
    fatal(
        "a LocalRuntime that has tasks was destroyed on another thread than the one that made it, which alone may "
        "drain them: destroy it on that thread");
  }
  RuntimeState::check_destruction();
}

}  // namespace rouse::detail
