// How a task of a `LocalRuntime` waits in place. It gives up the core and recalls it, as a worker's thread does, but
// stacks take the place of threads; see `fiber/spare_stacks.hpp`.
#include <memory>
#include <mutex>
#include <new>
#include <utility>

#include <rouse/detail/thread/block_until.hpp>

#include "local/local_scheduler.hpp"
#include "scheduler/run_worker.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {

/// The waker of a wait in place, which may outlive both the wait and the runtime. `waits_lock_` guards the flags and
/// the links.
class LocalScheduler::Wait final : public CountedWakeable, public ListLinks<Wait> {
 public:
  explicit Wait(LocalScheduler& scheduler) noexcept : scheduler_(scheduler.shared_from_this(), &scheduler) {}

  void wake_by_ref() noexcept override { set_flag(is_woken_); }
  void begin_park() noexcept { set_flag(is_parked_); }
  /// The caller holds the lock.
  void end_park() noexcept { is_woken_ = is_parked_ = false; }

  Stack* stack = nullptr;  ///< The spare stack that is suspended in this wait. Null stands for the thread's own.

 private:
  /// The wait is due once it is both woken and parked. The runtime cannot be destroyed during the recall, because it
  /// waits for the parked task, and that task needs the lock in order to go on.
  void set_flag(bool& flag) noexcept {
    const std::lock_guard guard(scheduler_->waits_lock_);
    if (std::exchange(flag, true) || !is_woken_ || !is_parked_) return;
    scheduler_->due_waits_.push_back(*this);
    scheduler_->recall(0);
  }

  const std::shared_ptr<LocalScheduler> scheduler_;
  bool is_woken_ = false;
  bool is_parked_ = false;
};

void LocalScheduler::wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept {
  if (undrained) ++blocked_polls.undrained_futures;
  if (!core(0).can_suspend_poll()) return block_until(step, state);
  auto* wait = new (std::nothrow) Wait(*this);
  if (wait == nullptr) fatal("a LocalRuntime has no memory for a task to wait in place");
  const Waker waker(wait);
  BlockedPoll blocked;
  core(0).register_blocked_poll(blocked, undrained);
  for (PollState& poll = tls_context.poll;; park(*wait)) {
    const Override budget(poll.budget, poll_budget);
    Context cx(waker, &poll, poll.is_unwinding);
    if (step(state, cx)) break;
  }
  blocked_polls.remove(blocked);
}

// Each spare stack runs a tick before it looks at the recall, so a wait that wakes itself starves no task.
void LocalScheduler::park(Wait& wait) noexcept {
  const auto run_other_tasks = [this] {
    if (!run_worker(core(0), this)) wait_for_exit();
  };
  core(0).suspend_poll();
  {
    const Override<ThreadContext> between_polls(tls_context, {});
    wait.stack = stacks_.current();
    wait.begin_park();
    if (wait.stack) {
      stacks_.suspend_current();
    } else {
      do stacks_.run(run_other_tasks);
      while (!resume_due_wait());
    }
  }
  core(0).resume_poll();
}

// The core stays recalled meanwhile, so that a spare stack comes back as soon as its poll has ended.
bool LocalScheduler::resume_due_wait() noexcept {
  std::unique_lock guard(waits_lock_);
  Wait* wait = due_waits_.pop_front();
  if (wait == nullptr) return false;
  wait->end_park();
  Stack* stack = wait->stack;
  guard.unlock();
  if (stack) {
    const Override<ThreadContext> between_polls(tls_context, {});
    stacks_.resume(*stack);
  }
  guard.lock();
  core(0).remote().is_recalled.store(!due_waits_.is_empty());
  return stack == nullptr;
}

}  // namespace rouse::detail
