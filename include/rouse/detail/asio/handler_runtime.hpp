// The runtime on which Asio handlers run, and what becomes of them when it shuts down. Any thread may use it.
#pragma once

#include <atomic>
#include <cstddef>
#include <source_location>
#include <utility>

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse::detail {

class HandlerRuntime {
 public:
  /// A shutdown runs this many handlers before it gives up on a chain of handlers that keep posting new ones.
  static constexpr std::size_t most_handlers_at_shutdown = 100'000;

  /// Throws `UsageError` if the spawner is empty.
  explicit HandlerRuntime(Spawner spawner) : spawner_(std::move(spawner)), scheduler_(&spawner_.scheduler()) {}

  bool operator==(const HandlerRuntime& other) const noexcept { return scheduler_ == other.scheduler_; }
  /// Returns true inside a task of this runtime.
  bool is_current() const noexcept { return thread_context().services.scheduler == scheduler_; }

  /// Starts a detached task that does not count towards `max_tasks`. Asio has no way to cope with a handler that is
  /// refused: a strand would stay locked for good.
  template <Future F>
  void spawn(F future, std::source_location place) const {
    Scheduler& scheduler = spawner_.scheduler();
    TaskHeader& task = *new TaskCell<F>(scheduler, place, std::move(future));
    scheduler.start(task);
    const JoinHandle<> detached(task);
  }

  /// Tells a cancelled task whether to run its handler, or only to destroy it. A shutdown runs handlers, because they
  /// carry the cancellations that other tasks' drains wait for. Once the runtime is gone, what a handler refers to may
  /// be gone too.
  bool may_run_when_cancelled() noexcept {
    return (is_current() || scheduler_->may_have_tasks_left()) && handlers_at_shutdown_++ < most_handlers_at_shutdown;
  }

 private:
  Spawner spawner_;
  const Scheduler* scheduler_;
  std::atomic<std::size_t> handlers_at_shutdown_ = 0;
};

}  // namespace rouse::detail
