// The owner of a scope is the task that polls the scope's future. Any thread may spawn into the scope or cancel it, and
// children finish on any thread, so the `ChildSet`'s lock guards the private fields of `ScopeState`. The public fields
// are set when the scope is made. Later the owner updates the deadline, and clears `locals` once no child can be
// spawned.
#include <rouse/flow/scope.hpp>

#include <mutex>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse {
namespace detail {

class ScopeState final : public ChildSet {
 public:
  /// Counts a child that is about to be started.
  void reserve() {
    std::unique_lock guard(lock_);
    const bool ended = ended_;
    if (!ended && scheduler) {
      ++children_;
      return;
    }
    guard.unlock();
    throw_usage_error(ended ? "a child was spawned into a scope that has ended"
                            : "Scope::spawn() was called with no runtime: run the scope with Runtime::block_on()");
  }

  using ChildSet::adopt;

  /// Undoes `reserve`, for a child that was never started.
  void unreserve() noexcept {
    Locked locked(lock_);
    uncount_child(locked);
  }

  /// Cancels the children, present and future. `is_drain` means that the whole scope is being cancelled.
  void cancel(bool is_drain) noexcept {
    {
      const std::lock_guard guard(lock_);
      if (std::exchange(cancels_new_children_, true)) return;
      drained_ = is_drain;
    }
    cancel_children();
  }

  /// Keeps the scope's first exception, and cancels the scope. For a later exception it does nothing, and returns
  /// false.
  bool fail(const std::exception_ptr& exception) noexcept {
    std::unique_lock guard(lock_);
    if (failure_) return false;
    failure_ = exception;
    Waker owner = owner_.take();
    guard.unlock();
    cancel(false);
    owner.wake();
    return true;
  }

  /// Returns true if the scope has failed, so that the body must be cancelled. Otherwise a failure will call `waker`.
  bool poll_failure(const Waker& waker) noexcept {
    Locked locked(lock_);
    owner_.set(waker, locked);
    return failure_ != nullptr;
  }

  /// Called once the body has ended. If no child is left, it ends the scope and returns true. Otherwise `waker` will be
  /// called when the last child has ended.
  bool try_to_end(const Waker& waker) noexcept {
    Locked locked(lock_);
    waits_for_children_ = true;
    ended_ = children_ == 0;
    ended_ ? owner_.clear(locked) : owner_.set(waker, locked);
    return ended_;
  }

  bool finish() {
    std::unique_lock guard(lock_);
    ROUSE_ASSERT(ended_ && children_ == 0, "a scope gives its result only after every child has ended");
    const std::exception_ptr failure = std::move(failure_);
    guard.unlock();
    if (failure) std::rethrow_exception(failure);
    return !cut_short_;
  }

  bool poll_idle(Waiter& waiter, const Waker& waker) {
    const auto* task = static_cast<const TaskHeader*>(thread_context().poll.task);
    if (task != nullptr && has_child(*task)) {
      throw_usage_error("a scope's child awaited idle(), which would wait for that child itself: await it in the body");
    }
    Locked locked(lock_);
    children_ == 0 ? idle_waiters_.leave(waiter) : idle_waiters_.wait(waiter, waker, locked);
    return children_ == 0;
  }

  void withdraw(Waiter& idle_waiter) noexcept {
    const std::lock_guard guard(lock_);
    idle_waiters_.leave(idle_waiter);
  }

  std::size_t size() const noexcept {
    const std::lock_guard guard(lock_);
    return children_;
  }

  // These describe the owner, and the children inherit them. The scheduler is valid until the scope ends.
  Scheduler* const scheduler = thread_context().services.scheduler;
  const GroupIndex group = thread_context().services.group;
  Inherited inherited = inherit(thread_context().poll);
  std::shared_ptr<const LocalBinding> locals = share_locals();

 private:
  static Inherited inherit(const PollState& poll) noexcept {
    return {.deadline = poll.deadline,
            .parent_id = poll.task ? static_cast<const TaskHeader*>(poll.task)->id() : 0,
            .shielded = poll.shielded};
  }

  void uncount_child(Locked& locked) noexcept {
    ROUSE_ASSERT(children_ > 0 && !ended_, "a scope does not end while a child is counted");
    if (--children_ > 0) return;
    idle_waiters_.wake_all(locked);
    if (waits_for_children_) owner_.wake(locked);
  }

  void child_done(Child& child) noexcept override {
    const std::unique_ptr<Child> owned(&child);  // the entry keeps this scope alive
    TaskHeader& task = *child.task;
    // Like the child itself, its result and its exception may borrow from the scope's caller. So they are dealt with
    // while the child is still counted.
    const bool was_cancelled = !task.has_outcome();
    if (const std::exception_ptr exception = task.discard_outcome();
        exception && (child.isolated || !fail(exception))) {
      scheduler->report({.exception = exception, .task_name = task.name(), .spawned_at = task.spawned_at});
    }
    {
      Locked locked(lock_);
      unlink(child);
      if (was_cancelled && drained_) cut_short_ = true;
      uncount_child(locked);
    }
    task.drop_handle();
  }

  std::size_t children_ = 0;  ///< The unfinished children, including those that are only reserved.
  std::exception_ptr failure_;
  WakerSlot owner_;
  WaitList idle_waiters_;
  bool waits_for_children_ = false;  ///< The body has ended.
  bool ended_ = false;
  bool drained_ = false;    ///< The children were cancelled because the whole scope was.
  bool cut_short_ = false;  ///< That cancellation stopped a child before it had finished.
};

ChildReservation::ChildReservation(const std::shared_ptr<ScopeState>& scope, bool isolated)
    : scope_(*scope), child_(std::make_unique<ChildSet::Child>()) {
  child_->set = scope;
  child_->isolated = isolated;
  scope_.reserve();
}

ChildReservation::~ChildReservation() {
  if (child_) scope_.unreserve();
}

Scheduler& ChildReservation::scheduler() const noexcept { return *scope_.scheduler; }

std::shared_ptr<const LocalBinding> ChildReservation::locals() const {
  return thread_context().services.locals ? share_locals() : scope_.locals;
}

const Inherited& ChildReservation::inherited() const noexcept { return scope_.inherited; }

void ChildReservation::start(TaskHeader& task) noexcept {
  task.is_scope_child = true;
  task.exempt_from_shutdown = true;
  if (thread_context().services.scheduler != scope_.scheduler) task.choose_group(scope_.group);
  scope_.adopt(std::move(child_), task);
}

std::shared_ptr<ScopeState> make_scope_state() { return std::make_shared<ScopeState>(); }

bool step_scope(ScopeState& state, Branch& body, DrainGuard& under_way, Context& cx, bool cancel) noexcept {
  under_way.open();
  if (cancel) {
    state.cancel(true);
  } else {
    state.inherited.deadline.store(poll_state_of(cx).deadline, std::memory_order_relaxed);
  }
  if (!body.has_ended()) {
    const bool failed = state.poll_failure(cx.waker());
    if (!body.advance(cx, cancel || failed)) return false;
    if (std::exception_ptr exception = body.take_exception(); exception && !state.fail(exception)) {
      report_here(std::move(exception));
    }
  }
  if (!state.try_to_end(cx.waker())) return false;
  // The task-local values may borrow from the caller, and the last child or a copy of the `Scope` may keep the state
  // alive after the caller has returned.
  state.locals.reset();
  under_way.close();
  return true;
}

bool finish_scope(ScopeState& state) { return state.finish(); }

// To a dump, a scope is the address of what its children inherit, since that is all that they know of it.
void describe_scope(const ScopeState& state, const Branch& body, Inspector& inspector) {
  inspector.owns_scope(&state.inherited);
  if (!body.has_ended()) return body.describe(inspector);
  inspector.waits_on("the children of a scope", {.scope = &state.inherited});
}

}  // namespace detail

void Scope::Idle::stop_waiting() noexcept {
  if (waiter_.is_waiting) state_->withdraw(waiter_);
}

Poll<void> Scope::Idle::poll(Context& cx) {
  if (!cx.spend_budget()) return pending;
  if (state_->poll_idle(waiter_, cx.waker())) return ready;
  return pending;
}

void Scope::Idle::describe(Inspector& inspector) const {
  inspector.waits_on("the children of a scope", {.scope = state_ ? &state_->inherited : nullptr});
}

void Scope::cancel() const noexcept { state_->cancel(false); }

std::size_t Scope::size() const noexcept { return state_->size(); }

}  // namespace rouse
