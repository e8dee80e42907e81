// What `Scope::spawn` needs to start a child.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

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

/// The future of a scope's child, which is the outermost future of its task.
template <class F>
class ChildFuture {
 public:
  template <class W>
  ChildFuture(const ChildReservation& reservation, W&& work)
      : scope_(reservation.inherited()), future_(reservation.locals(), std::forward<W>(work)) {}

  Poll<OutputOf<F>> poll(Context& cx) {
    return within_scope(*cx.poll_state(), [&] { return future_.poll(cx); });
  }

  Drain<OutputOf<F>> poll_cancel(Context& cx) {
    return within_scope(*cx.poll_state(), [&] { return future_.poll_cancel(cx); });
  }

  void describe(Inspector& inspector) const { future_.describe(inspector); }
  Undrained undrained_part() noexcept { return future_.undrained_part(); }

 private:
  template <class Step>
  auto within_scope(PollState& poll, Step step) {
    const Override shielded(poll.shielded, scope_.shielded);
    const Override deadline(poll.deadline, scope_.deadline.load(std::memory_order_relaxed));
    return step();
  }

  const Inherited& scope_;
  WithLocals<F> future_;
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
