// Any thread may add or cancel children, and a child finishes on any thread. `lock_` guards the lists and the flags of
// the set, each child's links and `cancelled`, and the shared state of the derived class.
#pragma once

#include <memory>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// The unfinished tasks of a scope or a task set. The child set holds each task's join handle.
class ChildSet {
 public:
  /// A task's entry in the set.
  struct Child final : DoneListener, ListLinks<Child>, Pooled {
    void task_done() noexcept override { set->child_done(*this); }

    std::shared_ptr<ChildSet> set;  ///< Keeps the set alive for as long as the entry exists.
    TaskHeader* task = nullptr;
    bool isolated = false;   ///< The task's exception does not fail its scope.
    bool cancelled = false;  ///< The entry went to `cancelled_`, and is not in `running_`.
  };

  /// Cancels every child that is still running.
  void cancel_children() noexcept;

 protected:
  ChildSet() = default;
  ~ChildSet() = default;

  /// Starts a task as a child. If `cancels_new_children_` is set, the task is drained without being polled.
  void adopt(std::unique_ptr<Child> child, TaskHeader& task) noexcept;
  /// Called when the child's task is complete. The callee must unlink the entry, and then owns it and the join handle.
  virtual void child_done(Child& child) noexcept = 0;

  /// True if `task` is a child of this scope. The task must be the one that this thread is polling.
  bool has_child(const TaskHeader& task) const noexcept;
  /// The caller holds the lock.
  void unlink(Child& child) noexcept { (child.cancelled ? cancelled_ : running_).remove(child); }

  mutable SpinLock lock_;
  bool cancels_new_children_ = false;

 private:
  List<Child> running_;
  List<Child> cancelled_;
};

}  // namespace rouse::detail
