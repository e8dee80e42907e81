#include <rouse/detail/flow/child_set.hpp>

#include <mutex>

#include <rouse/detail/task/scheduler.hpp>

namespace rouse::detail {

void ChildSet::adopt(std::unique_ptr<Child> child, TaskHeader& task) noexcept {
  child->task = &task;
  task.add_listener(*child);
  {
    const std::lock_guard guard(lock_);
    child->cancelled = cancels_newcomers_;
    if (child->cancelled) task.cancel();  // it is not started, so this only sets a flag
    (child->cancelled ? cancelled_ : running_).push_back(*child);
  }
  static_cast<void>(child.release());  // child_done() gets it
  task.scheduler->start(task);
}

void ChildSet::cancel_children() noexcept {
  for (;;) {
    std::unique_lock guard(lock_);
    Child* child = running_.pop_front();
    if (!child) return;
    child->cancelled = true;
    cancelled_.push_back(*child);
    TaskHeader& task = *child->task;
    task.retain();
    guard.unlock();
    task.cancel();
    task.release();
  }
}

// The brood holds the handle of a scope's child, so the child's entry is its only listener.
bool ChildSet::has_child(const TaskHeader& task) const noexcept {
  return task.is_scope_child && static_cast<const Child*>(task.latest_listener())->brood.get() == this;
}

}  // namespace rouse::detail
