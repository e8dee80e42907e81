// What `Scope::spawn` needs to start a child.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/flow/child_set.hpp>
#include <rouse/flow/task_local.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse::detail {

class ScopeState;

/// What a scope passes on to its children, whoever spawns them. They are cancelled with the scope, and by nothing
/// around the call of `spawn`.
struct Inherited {
  /// The deadline of the scope's latest poll. It differs between polls in a generator whose readers differ. No other
  /// data goes with the value, so its loads and stores are relaxed and pair with nothing.
  std::atomic<std::int64_t> deadline;
  const std::uint64_t parent_id;
  const bool shielded;
};

/// Counts a child before its task exists, so that the scope cannot end while the task is being built. Unless `start` is
/// called, the destructor takes the count back.
class ChildReservation {
 public:
  /// Throws `UsageError` if the scope has ended or has no runtime.
  ChildReservation(const std::shared_ptr<ScopeState>& scope, bool isolated);
  ChildReservation(const ChildReservation&) = delete;
  ChildReservation& operator=(const ChildReservation&) = delete;
  ~ChildReservation();

  Scheduler& scheduler() const noexcept;
  /// The task-local values that the child inherits: the caller's if it has any, and otherwise the scope's.
  std::shared_ptr<const LocalBinding> locals() const;
  /// The result lives as long as the child's future.
  const Inherited& inherited() const noexcept;
  void start(TaskHeader& task) noexcept;

 private:
  ScopeState& scope_;
  std::unique_ptr<ChildSet::Child> child_;
};

/// Gives a child what it inherits, for one poll. The child's future is the outermost future of its task, so the thread
/// context has no earlier values that would have to be saved.
class InsideScope {
 public:
  InsideScope(const Context& cx, const Inherited& scope, const LocalBinding* locals) noexcept
      : here_(*thread_context_of(cx)) {
    ROUSE_ASSERT(!here_.poll.shielded && here_.poll.deadline == no_deadline && here_.services.locals == nullptr,
                 "the poll of a task begins with no shield, no deadline and no task-locals");
    set(scope.shielded, scope.deadline.load(std::memory_order_relaxed), locals);
  }
  InsideScope(const InsideScope&) = delete;
  InsideScope& operator=(const InsideScope&) = delete;
  ~InsideScope() { set(false, no_deadline, nullptr); }

 private:
  void set(bool shielded, std::int64_t deadline, const LocalBinding* locals) noexcept {
    here_.poll.shielded = shielded;
    here_.poll.deadline = deadline;
    here_.services.locals = locals;
  }

  ThreadContext& here_;
};

/// The future of a scope's child.
template <class F>
class ChildFuture {
 public:
  template <class W>
  ChildFuture(const ChildReservation& reservation, W&& work)
      : scope_(reservation.inherited()), locals_(reservation.locals()), future_(std::forward<W>(work)) {}

  Poll<OutputOf<F>> poll(Context& cx) {
    const InsideScope inside(cx, scope_, locals_.get());
    return future_.poll(cx);
  }

  Drain<OutputOf<F>> poll_cancel(Context& cx) {
    const InsideScope inside(cx, scope_, locals_.get());
    return rouse::poll_cancel(future_, cx);
  }

  void describe(Inspector& inspector) const {
    inspector.is_child_of(&scope_);
    rouse::describe(future_, inspector);
  }

 private:
  const Inherited& scope_;
  std::shared_ptr<const LocalBinding> locals_;
  F future_;
};

/// The task of a scope's child.
template <class F>
class ChildCell final : public TaskCell<ChildFuture<F>> {
 public:
  template <class W>
  ChildCell(Scheduler& home, std::source_location place, const ChildReservation& reservation, W&& work)
      : TaskCell<ChildFuture<F>>(home, place, reservation, std::forward<W>(work)),
        parent_id_(reservation.inherited().parent_id) {}

  std::uint64_t parent_id() const noexcept override { return parent_id_; }

 private:
  std::uint64_t parent_id_;
};

}  // namespace rouse::detail
