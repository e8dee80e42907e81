// What `Scope::spawn` needs to start a child.
#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <utility>

#include <rouse/detail/flow/child_set.hpp>
#include <rouse/flow/task_local.hpp>
#include <rouse/runtime/spawn.hpp>

namespace rouse::detail {

class ScopeState;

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
  bool is_shielded() const noexcept;
  std::uint64_t parent_id() const noexcept;
  void start(TaskHeader& task) noexcept;

 private:
  ScopeState& scope_;
  std::unique_ptr<ChildSet::Child> child_;
};

/// The task of a scope's child.
template <class F>
class ChildCell final : public TaskCell<WithLocals<F>> {
 public:
  template <class W>
  ChildCell(Scheduler& home, std::source_location place, const ChildReservation& reservation, W&& work)
      : TaskCell<WithLocals<F>>(home, place, reservation.locals(), reservation.is_shielded(), std::forward<W>(work)),
        parent_id_(reservation.parent_id()) {}

  std::uint64_t parent_id() const noexcept override { return parent_id_; }

 private:
  std::uint64_t parent_id_;
};

}  // namespace rouse::detail
