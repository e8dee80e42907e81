#include <rouse/detail/flow/child_set.hpp>

#include <mutex>

#include <rouse/detail/task/scheduler.hpp>

namespace rouse::detail {

void ChildSet::adopt(std::unique_ptr<Child> child, TaskHeader& task) noexcept {
  ROUSE_ASSERT(child->set.get() == this && child->task == nullptr, "an entry is made for one set and one task");
  child->task = &task;
  task.add_listener(*child);
  {
    const std::lock_guard guard(lock_);
    child->cancelled = cancels_new_children_;
    if (child->cancelled) task.cancel();  // the task has not started, so this only sets a flag
    (child->cancelled ? cancelled_ : running_).push_back(*child);
  }
  static_cast<void>(child.release());  // child_done() takes the entry over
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
    task.retain();  // the child may finish, and lose its handle, as soon as the lock is released
    guard.unlock();
    task.cancel();
    task.release();
  }
}

// No user has the join handle of a scope's child, so the child's entry is the task's only listener.
bool ChildSet::has_child(const TaskHeader& task) const noexcept {
  return task.is_scope_child && static_cast<const Child*>(task.latest_listener())->set.get() == this;
}

}  // namespace rouse::detail
