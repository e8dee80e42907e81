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

  /// Undoes `reserve`.
  void release(std::unique_lock<SpinLock> guard) noexcept {
    if (--children_ > 0) return;
    Waker owner = waits_for_children_ ? std::move(owner_) : Waker();
    while (IdleWaiter* waiter = children_ == 0 ? idle_waiters_.pop_front() : nullptr) {
      Waker waker = std::move(waiter->waker);
      guard.unlock();
      waker.wake();
      guard.lock();
    }
    guard.unlock();
    owner.wake();
  }

  std::unique_lock<SpinLock> lock() const noexcept { return std::unique_lock(lock_); }

  void cancel(bool from_outside) noexcept {
    {
      const auto guard = lock();
      if (std::exchange(cancels_newcomers_, true)) return;
      drained_ = from_outside;
    }
    cancel_children();
  }

  /// False, and nothing is done, if it is not the first exception.
  bool fail(const std::exception_ptr& exception) noexcept {
    auto guard = lock();
    if (failure_) return false;
    failure_ = exception;
    Waker owner = std::move(owner_);
    guard.unlock();
    cancel(false);
    owner.wake();
    return true;
  }

  /// Registers the scope's own task. True if the body is to be cancelled.
  bool watch_for_failure(const Waker& waker) noexcept {
    Waker replaced;
    const auto guard = lock();
    if (!owner_.will_wake(waker)) replaced = std::exchange(owner_, waker);
    return failure_ != nullptr;
  }

  /// For when the body has ended. True if the scope has too; if not, `waker` will be called when it can.
  bool try_to_end(const Waker& waker) noexcept {
    Waker replaced;
    const auto guard = lock();
    waits_for_children_ = true;
    ended_ = children_ == 0;
    replaced = std::exchange(owner_, ended_ ? Waker() : waker);
    return ended_;
  }

  bool conclude() {
    auto guard = lock();
    const std::exception_ptr failure = std::move(failure_);
    guard.unlock();
    if (failure) std::rethrow_exception(failure);
    return !cut_short_;
  }

  bool poll_idle(IdleWaiter& waiter, const Waker& waker) {
    const auto* task = static_cast<const TaskHeader*>(thread_context().poll.task);
    if (task != nullptr && has_child(*task)) {
      throw_usage_error("a scope's child awaited idle(), which would wait for that child itself: await it in the body");
    }
    Waker replaced;
    const auto guard = lock();
    if (children_ == 0) return true;
    if (!waiter.is_linked()) idle_waiters_.push_back(waiter);
    replaced = std::exchange(waiter.waker, waker);
    return false;
  }

  void forget(IdleWaiter& waiter) noexcept {
    const auto guard = lock();
    if (waiter.is_linked()) idle_waiters_.remove(waiter);
  }

  std::size_t size() const noexcept {
    const auto guard = lock();
    return children_;
  }

  // Those of the scope's own task. The scheduler is valid until the scope ends.
  Scheduler* const scheduler = thread_context().services.scheduler;
  const std::uint64_t task_id =
      thread_context().poll.task ? static_cast<const TaskHeader*>(thread_context().poll.task)->id() : 0;
  const bool is_on_worker = thread_context().services.core != nullptr;
  const bool shielded = thread_context().poll.shielded;
  std::shared_ptr<const LocalBinding> locals = share_locals();

 private:
  void child_done(Child& child) noexcept override {
    const std::unique_ptr<Child> owned(&child);  // keeps this alive
    TaskHeader& task = *child.task;
    // The result and the exception may borrow too, so they are dealt with before the child stops counting.
    const bool was_cancelled = !task.has_outcome();
    if (const std::exception_ptr exception = task.discard_outcome();
        exception && (child.isolated || !fail(exception))) {
      scheduler->report({.exception = exception, .task_name = task.name(), .spawned_at = task.spawned_at});
    }
    auto guard = lock();
    unlink(child);
    if (was_cancelled && drained_) cut_short_ = true;
    release(std::move(guard));
    task.drop_handle();
  }

  std::size_t children_ = 0;
  std::exception_ptr failure_;
  Waker owner_;
  List<IdleWaiter> idle_waiters_;
  bool waits_for_children_ = false;
  bool ended_ = false;
  bool drained_ = false;  ///< The children were cancelled because the whole scope was.
  bool cut_short_ = false;
};

ChildTicket::ChildTicket(const std::shared_ptr<ScopeState>& scope, bool isolated)
    : scope_(*scope), child_(std::make_unique<ChildSet::Child>()) {
  child_->brood = scope;
  child_->isolated = isolated;
  scope_.reserve();
}

ChildTicket::~ChildTicket() {
  if (child_) scope_.release(scope_.lock());
}

Scheduler& ChildTicket::scheduler() const noexcept { return *scope_.scheduler; }

std::shared_ptr<const LocalBinding> ChildTicket::locals() const {
  return thread_context().services.locals ? share_locals() : scope_.locals;
}

bool ChildTicket::is_shielded() const noexcept { return scope_.shielded; }

std::uint64_t ChildTicket::parent_id() const noexcept { return scope_.task_id; }

void ChildTicket::start(TaskHeader& task) noexcept {
  task.is_scope_child = true;
  task.exempt_from_shutdown = true;
  task.has_parent_on_worker = scope_.is_on_worker;
  scope_.adopt(std::move(child_), task);
}

Scope& ScopeDriver::scope() {
  if (!scope_.state_) scope_.state_ = std::make_shared<ScopeState>();
  return scope_;
}

bool ScopeDriver::step(Branch& body, Context& cx, bool cancel) noexcept {
  ScopeState& state = *scope_.state_;
  under_way_.open("scope");
  if (cancel) state.cancel(true);
  if (!body.has_ended()) {
    const bool failed = state.watch_for_failure(cx.waker());
    if (!body.advance(cx, cancel || failed)) return false;
    if (std::exception_ptr exception = body.take_exception(); exception && !state.fail(exception)) {
      report_here(std::move(exception));
    }
  }
  if (!state.try_to_end(cx.waker())) return false;
  state.locals.reset();  // the values may borrow, and the last child or a copy of the scope can outlive this
  under_way_.close();
  return true;
}

bool ScopeDriver::conclude() { return scope_.state_->conclude(); }

}  // namespace detail

Scope::Idle::~Idle() {
  if (has_waited_ && state_) state_->forget(waiter_);
}

Poll<void> Scope::Idle::poll(Context& cx) {
  if (!cx.spend_budget()) return pending;
  has_waited_ = true;
  if (state_->poll_idle(waiter_, cx.waker())) return ready;
  return pending;
}

void Scope::cancel() const noexcept { state_->cancel(false); }

std::size_t Scope::size() const noexcept { return state_->size(); }

}  // namespace rouse
