#include <rouse/runtime/basic_runtime.hpp>

#include <chrono>
#include <cstdio>
#include <string>
#include <utility>

#include <rouse/observe/formats.hpp>

#include "runtime/runtime_state.hpp"
#include "task/group_table.hpp"
#include "thread/exit.hpp"
#include "time/timer_thread.hpp"

namespace rouse {
namespace {

using detail::RuntimeState;
using std::chrono::steady_clock;

/// This is longer than a healthy drain, and short enough for someone who sees the program hang.
constexpr std::chrono::seconds patience_before_naming_tasks{5};
/// This is longer than a healthy poll. A thread that takes longer may be waiting for a lock that the exiting thread
/// holds.
constexpr std::chrono::seconds patience_at_exit{1};

void show_tasks_left(const BasicRuntime& runtime) noexcept {
  constexpr const char* format =
      "rouse: ~Runtime is still waiting for cancelled tasks, which block a worker, are shielded or do not finish their "
      "drain. %s";
  try {
    std::fprintf(stderr, format, to_string(runtime.dump()).c_str());
  } catch (...) {
    std::fprintf(stderr, format, "They cannot be listed, because taking a dump threw an exception.\n");
  }
}

}  // namespace

BasicRuntime::BasicRuntime(std::shared_ptr<RuntimeState> state) : state_(std::move(state)) {
  try {
    state_->start_threads();
  } catch (...) {
    state_->stop_threads();
    throw;
  }
}

BasicRuntime::~BasicRuntime() {
  if (!state_->belongs_to_this_process()) {
    state_->leak();  // The child of a fork() can neither join the threads nor trust the locks.
    return;
  }
  if (detail::own_thread_is_exiting()) {
    // Any drain might wait for the code that has called exit(), so no task is drained.
    state_->halt_threads(steady_clock::now() + patience_at_exit);
    return;
  }
  const steady_clock::time_point end_of_patience = steady_clock::now() + patience_before_naming_tasks;
  state_->begin_destruction(end_of_patience);
  if (!state_->wait(RuntimeState::Until::no_tasks, end_of_patience)) {
    show_tasks_left(*this);
    state_->wait(RuntimeState::Until::no_tasks, {});
  }
  state_->stop_threads();
}

detail::Scheduler& BasicRuntime::scheduler() const {
  state_->check_usable();
  return *state_;
}

Spawner BasicRuntime::spawner() { return Spawner(scheduler().lease()); }

Group BasicRuntime::group(const GroupOptions& options) { return scheduler().add_group(options); }

Group BasicRuntime::default_group() { return state_->groups().handle(0); }

bool BasicRuntime::shutdown(Duration patience) { return shutdown(patience.after(Clock::now())); }

bool BasicRuntime::shutdown(Deadline deadline) {
  detail::refuse_to_block_a_worker("Runtime::shutdown()", "tell an ordinary thread, such as main, to call it");
  state_->check_usable();
  state_->refuse_own_task("Runtime::shutdown()");
  // `tasks_alive` is checked too, because a handle can be ready before its worker has counted the task as finished.
  const bool all_finished =
      state_->wait(RuntimeState::Until::no_tasks, detail::to_steady(deadline.get())) || metrics().tasks_alive == 0;
  state_->cancel_tasks();
  return all_finished;
}

Metrics BasicRuntime::metrics() const { return state_->metrics(); }

Dump BasicRuntime::dump() const {
  state_->check_usable();
  return state_->dump();
}

void BasicRuntime::start_tracing() {
  state_->check_usable();
  state_->tracer.start();
}

Trace BasicRuntime::stop_tracing() {
  state_->check_usable();
  return state_->tracer.stop();
}

}  // namespace rouse
