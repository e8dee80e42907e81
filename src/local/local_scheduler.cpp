#include "local/local_scheduler.hpp"

#include <unistd.h>

#include <chrono>
#include <memory>
#include <string>
#include <system_error>

#include "io/reactor.hpp"
#include "thread/exit.hpp"
#include "thread/tls_context.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {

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
  if (!is_owner()) {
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
  return drive({.sleeps = false, .deadline = to_steady(limit.after(system_time()))}, [] { return false; });
}

void LocalScheduler::run_to_end(TaskHeader& task) noexcept {
  drive({.task = &task}, [&] { return task.state.is_complete(); });
}

bool LocalScheduler::wait(Until until, WakeTime deadline) {
  if (!is_owner() || own_thread_is_exiting()) return RuntimeState::wait(until, deadline);
  check_may_drive("LocalRuntime::shutdown()");
  drive({.deadline = deadline}, [&] { return has_reached(until); });
  return has_reached(until);
}

// The visit runs on a spare stack, so that a task that waits in place can leave that stack behind while the visit goes
// on, or ends, on another. The thread's own stack serves if there is no memory for a spare.
bool LocalScheduler::drive(HostVisit visit, const std::function<bool()>& is_done) noexcept {
  const auto noticing_exit = notice_exit();
  is_driven_ = true;
  const auto run = [this, &visit, &is_done] { visit_end_ = run_in_host(core(0), this, visit, std::cref(is_done)); };
  for (;; resume_due_wait()) {
    visit_end_ = VisitEnd::recalled;
    const Override<ThreadContext> between_polls(tls_context, {});
    if (uses_thread_stack_ || !stacks_.try_run(run)) run();
    if (is_stopping()) wait_for_exit();
    if (visit_end_ != VisitEnd::recalled) break;
  }
  is_driven_ = false;
  return visit_end_ == VisitEnd::tasks_are_left;
}

void LocalScheduler::wait_for_exit() noexcept {
  is_driven_ = false;
  for (;;) pause();
}

// Only a thread that is inside `exit()` passes a deadline. The owner may then be in a poll.
void LocalScheduler::join_cores(WakeTime deadline) noexcept {
  if (!deadline || is_owner()) return;
  for (unsigned attempt = 0; is_driven_ && steady_now() < *deadline; ++attempt) back_off(attempt);
}

// A spawn that comes after the close is drained on the spawning thread. So the runtime stays open while it has tasks
// that such a drain could race with, unless spawns keep coming until the deadline.
void LocalScheduler::begin_destruction(WakeTime deadline) {
  if (is_owner()) {
    if (is_driven_)
      fatal("a LocalRuntime was destroyed inside one of its own tasks, and would wait for that task for ever");
    cancel_tasks();
    wait(Until::no_tasks, deadline);
  }
  RuntimeState::begin_destruction(deadline);
  if (!is_owner() && !has_reached(Until::no_tasks)) {
    fatal(
        "a LocalRuntime that has tasks was destroyed on another thread than the one that made it, which alone may "
        "drain them: destroy it on that thread");
  }
}

}  // namespace rouse::detail
