#pragma once

#include <cstddef>
#include <memory>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/task/task_header.hpp>

namespace rouse::detail {

/// The running tasks of a scope or a task set, whose handles it holds.
class ChildSet {
 public:
  struct Child final : DoneListener, ListLinks<Child>, Pooled {
    void task_done() noexcept override { brood->child_done(*this); }

    std::shared_ptr<ChildSet> brood;
    TaskHeader* task = nullptr;
    bool isolated = false;
    bool cancelled = false;
  };

  /// Cancels the children that there are now.
  void cancel_children() noexcept;

 protected:
  ChildSet() = default;
  ~ChildSet() = default;

  /// Starts a task as a child. With `cancels_newcomers_` it is drained without being polled.
  void adopt(std::unique_ptr<Child> child, TaskHeader& task) noexcept;
  /// The child's task is complete. The callee owns the child and the handle.
  virtual void child_done(Child& child) noexcept = 0;

  /// For a task that is running.
  bool has_child(const TaskHeader& task) const noexcept;
  /// With the lock held.
  void unlink(Child& child) noexcept { (child.cancelled ? cancelled_ : running_).remove(child); }

  mutable SpinLock lock_;
  bool cancels_newcomers_ = false;

 private:
  List<Child> running_;
  List<Child> cancelled_;
};

}  // namespace rouse::detail
