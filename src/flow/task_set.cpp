#include <rouse/detail/flow/task_set_state.hpp>

#include <utility>

namespace rouse::detail {
namespace {

/// Frees a child's entry, and returns its task. The caller takes over the join handle.
TaskHeader& delete_child(ChildSet::Child& child) noexcept { return *std::unique_ptr<ChildSet::Child>(&child)->task; }

}  // namespace

std::unique_ptr<ChildSet::Child> TaskSetState::make_child() {
  auto child = std::make_unique<Child>();
  child->set = shared_from_this();
  return child;
}

void TaskSetState::start(std::unique_ptr<Child> child, TaskHeader& task) noexcept {
  ++size;
  adopt(std::move(child), task);
}

void TaskSetState::child_done(Child& child) noexcept {
  {
    Locked locked(lock_);
    unlink(child);
    if (!abandoned_) {
      finished_.push_back(child);
      return owner_.wake(locked);
    }
  }
  delete_child(child).drop_handle();
}

TaskHeader* TaskSetState::take_finished(const Waker* waker) noexcept {
  ROUSE_ASSERT(size > 0, "the owner waits only while some task's result has not been taken");
  Child* child = nullptr;
  {
    Locked locked(lock_);
    child = finished_.pop_front();
    if (!child) {
      if (waker) owner_.set(*waker, locked);
      return nullptr;
    }
  }
  --size;
  return &delete_child(*child);
}

void TaskSetState::abandon() noexcept {
  List<Child> untaken;
  {
    Locked locked(lock_);
    abandoned_ = true;
    std::swap(untaken, finished_);
    owner_.clear(locked);
  }
  while (Child* child = untaken.pop_front()) delete_child(*child).drop_handle();
  cancel_children();
}

}  // namespace rouse::detail
