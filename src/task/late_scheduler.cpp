// Runs a late spawn: a task that is spawned when its scheduler has closed, and has no thread left to run it.
//
// The spawning thread runs that task, and every task that is spawned meanwhile, on a scheduler on its own stack. Any
// thread may wake those tasks, or start the child of a scope, so `lock_` guards the queue, the count and the waker.
#include <cstddef>
#include <memory>
#include <utility>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/sync/waker_slot.hpp>
#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/detail/thread/block_until.hpp>
#include <rouse/detail/thread/executor.hpp>

#include "task/run_task.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

class LateScheduler final : public Scheduler, public Executor {
 public:
  explicit LateScheduler(Scheduler& closed) noexcept : Scheduler(ForLateSpawn{closed}), closed_(closed) {}

  /// The late scheduler that is polling a task of `closed` on this thread, or null.
  static LateScheduler* standing_in_for(const Scheduler& closed) noexcept {
    const bool is_polling = innermost != nullptr && tls_context.services.executor == innermost;
    return is_polling && &innermost->closed_ == &closed ? innermost : nullptr;
  }

  /// Takes over a task that was made for the closed scheduler, before its first poll.
  void adopt(TaskHeader& task) noexcept {
    task.scheduler = this;
    start(task);
  }

  /// Returns once every task has ended.
  void run() noexcept {
    const Override<LateScheduler*> on_this_thread(innermost, this);
    block_until([this](Context& cx) {
      while (run_next(cx.waker())) {
      }
      const Locked locked(lock_);
      return alive_ == 0;
    });
  }

  void start(TaskHeader& task) noexcept override {
    if (tls_context.services.scheduler == this) {
      task.choose_group(tls_context.services.group);
      if (tls_context.poll.shielded) task.exempt_from_shutdown = true;
    }
    Locked locked(lock_);
    ++alive_;
    push(task, locked);
  }

  void schedule(TaskHeader& task) noexcept override {
    Locked locked(lock_);
    push(task, locked);
  }

  std::shared_ptr<Scheduler> lease() override { return closed_.lease(); }
  std::size_t parallelism() const noexcept override { return 1; }

  void wait_in_place(bool (*step)(void*, Context&), void* state, const char*) noexcept override {
    block_until([&](Context& cx) {
      if (step(state, cx)) return true;
      if (run_next(cx.waker())) cx.waker().wake_by_ref();
      return false;
    });
  }

 private:
  struct Runner {
    static bool poll(TaskHeader& task, Context& cx, bool cancelled) noexcept { return task.advance(cx, cancelled); }
    static void on_end(TaskHeader&, bool) noexcept {}
    static void on_pending(TaskHeader&, bool) noexcept {}
    static bool keeps_running_flag() noexcept { return false; }
  };

  void push(TaskHeader& task, Locked& locked) noexcept {
    queue_.push_back(task);
    thread_.wake(locked);
  }

  /// Polls one task. If none is queued, this returns false, and `waker` is called when one is.
  bool run_next(const Waker& waker) noexcept {
    TaskHeader* task = nullptr;
    {
      Locked locked(lock_);
      task = static_cast<TaskHeader*>(queue_.pop_front());
      if (task == nullptr) {
        thread_.set(waker, locked);
        return false;
      }
    }
    const Override<ThreadContext> in_poll(
        tls_context, {.services = {.scheduler = this, .executor = this, .group = task->state.group()}});
    const bool cancelled = task->state.begin_poll() || cancels(*task);
    const RunResult result = run_task(Runner(), *task, cancelled, poll_budget);
    const Locked locked(lock_);
    if (result == RunResult::notified) queue_.push_back(*task);
    if (result == RunResult::complete) --alive_;
    return true;
  }

  static inline constinit thread_local LateScheduler* innermost = nullptr;

  Scheduler& closed_;
  SpinLock lock_;
  List<RegistryLink> queue_;  ///< There is no registry, so the tasks' links are free.
  std::size_t alive_ = 0;
  WakerSlot thread_;
};

}  // namespace

void Scheduler::drain_on_this_thread(TaskHeader& task) noexcept {
  if (LateScheduler* running = LateScheduler::standing_in_for(*this)) return running->adopt(task);
  LateScheduler late(*this);
  late.adopt(task);
  late.run();
}

}  // namespace rouse::detail
