// The part of a `TaskSet` that does not depend on the result type.
//
// One task or thread at a time owns the set, and calls the public functions. A child finishes on any thread, so the
// `ChildSet`'s lock guards the private fields.
#pragma once

#include <cstddef>
#include <memory>

#include <rouse/detail/flow/child_set.hpp>
#include <rouse/detail/sync/waker_slot.hpp>

namespace rouse::detail {

class TaskSetState final : public ChildSet, public std::enable_shared_from_this<TaskSetState> {
 public:
  /// Allocates a child's entry before its task is made, so that `start` cannot fail.
  std::unique_ptr<Child> make_child();
  void start(std::unique_ptr<Child> child, TaskHeader& task) noexcept;
  /// Hands over the task that finished first, with its join handle's reference. If no task has finished, it returns
  /// null, and `waker`, unless that is null, will be called when one does.
  TaskHeader* take_finished(const Waker* waker) noexcept;
  /// Cancels every child and drops every result, present or future. The `TaskSet`'s destructor calls this.
  void abandon() noexcept;

  std::size_t size = 0;  ///< The number of tasks whose results have not been taken. Only the owner touches it.

 private:
  void child_done(Child& child) noexcept override;

  List<Child> finished_;
  WakerSlot owner_;
  bool abandoned_ = false;
};

}  // namespace rouse::detail
