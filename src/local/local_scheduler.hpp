// What lies behind a `LocalRuntime`: one core, which the thread that made the runtime has whenever it drives it.
//
// Only that thread, the owner, touches the members of this class, except that `waits_lock_` guards the due waits,
// and a thread that is inside `exit()` reads `is_driven_`.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/thread/executor.hpp>

#include "fiber/spare_stacks.hpp"
#include "runtime/runtime_state.hpp"
#include "scheduler/run_in_host.hpp"

namespace rouse::detail {

class LocalScheduler final : public RuntimeState, public Executor {
 public:
  LocalScheduler(const RuntimeOptions& options, bool uses_thread_stack)
      : RuntimeState(options), uses_thread_stack_(uses_thread_stack) {}

  int fd() const noexcept { return fd_; }
  /// Throws `UsageError` unless the calling thread is the owner, and is not driving the runtime already.
  void check_may_drive(const char* call) const;
  /// Returns true if ready tasks are left.
  bool run_ready(Duration limit) noexcept;
  /// Starts the task, and drives the runtime until the task is complete.
  void run_to_end(TaskHeader& task) noexcept;

  bool wait(Until until, WakeTime deadline) override;
  void begin_destruction(WakeTime deadline) override;
  bool runs_on_other_threads() const noexcept override { return !is_stopping() && !is_owner(); }
  void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept override;

 private:
  class Wait;

  void start_cores() override;
  void join_cores(WakeTime deadline) noexcept override;
  bool is_owner() const noexcept { return owner_ == std::this_thread::get_id(); }
  /// Returns true if ready tasks are left.
  bool drive(HostVisit visit, const std::function<bool()>& is_done) noexcept;
  /// Another thread has called `exit()`, and no more of the program's code may run while it destroys static objects.
  [[noreturn]] void wait_for_exit() noexcept;

  // `waiting.cpp` has these.

  /// Lets the other tasks run until the wait is woken.
  void park(Wait& wait) noexcept;
  /// Goes on with the poll whose wait was woken first, if any was. The caller is on the thread's own stack, without the
  /// core. Returns true if that wait is the one on the caller's stack.
  bool resume_due_wait() noexcept;

  const std::thread::id owner_ = std::this_thread::get_id();
  const bool uses_thread_stack_;
  int fd_ = -1;
  std::atomic<bool> is_driven_ = false;
  /// This is a member because a spare stack may outlive the visit that began it.
  VisitEnd visit_end_ = VisitEnd::idle;
  SpareStacks stacks_;
  SpinLock waits_lock_;
  List<Wait> due_waits_;  ///< The core is recalled while this list has entries.
};

}  // namespace rouse::detail
