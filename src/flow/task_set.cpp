#include <rouse/flow/task_set.hpp>

#include <mutex>

namespace rouse::detail {
namespace {

/// Returns the child's handle.
TaskHeader& dissolve(ChildSet::Child& child) noexcept { return *std::unique_ptr<ChildSet::Child>(&child)->task; }

}  // namespace

std::unique_ptr<ChildSet::Child> TaskSetState::make_child() {
  auto child = std::make_unique<Child>();
  child->brood = shared_from_this();
  return child;
}

void TaskSetState::start(std::unique_ptr<Child> child, TaskHeader& task) noexcept {
  ++size;
  adopt(std::move(child), task);
}

void TaskSetState::child_done(Child& child) noexcept {
  std::unique_lock guard(lock_);
  unlink(child);
  if (abandoned_) {
    guard.unlock();
    return dissolve(child).drop_handle();
  }
  finished_.push_back(child);
  Waker owner = std::move(owner_);
  guard.unlock();
  owner.wake();
}

TaskHeader* TaskSetState::take_finished(const Waker& waker) noexcept {
  Waker replaced;
  std::unique_lock guard(lock_);
  Child* child = finished_.pop_front();
  if (!child) {
    replaced = std::exchange(owner_, waker);
    return nullptr;
  }
  guard.unlock();
  --size;
  return &dissolve(*child);
}

void TaskSetState::abandon() noexcept {
  std::unique_lock guard(lock_);
  abandoned_ = true;
  List<Child> untaken = std::exchange(finished_, {});
  const Waker forgotten = std::move(owner_);
  guard.unlock();
  while (Child* child = untaken.pop_front()) dissolve(*child).drop_handle();
  cancel_children();
}

}  // namespace rouse::detail
