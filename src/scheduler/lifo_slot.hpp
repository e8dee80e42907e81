// Only the thread that has the core puts a task in the slot. That thread may take the task out, and so may the
// monitor or a peer if the core is stuck.
#pragma once

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class TaskHeader;

/// Holds the task that the running task woke first. That task runs next, while the message that it was sent is still in
/// the cache. Thieves leave the slot alone, so two tasks that only talk to each other stay on one core.
///
/// The slot holds the waker's reference, and the wake has not reached the task's state word yet. A core can therefore
/// wake the task and begin its poll in one atomic operation. Whoever takes the task out must complete that wake.
class LifoSlot {
 public:
  /// No other thread takes from the slot of a core without peers, so that slot needs no atomic exchange.
  explicit LifoSlot(bool has_peers) noexcept : has_peers_(has_peers) {}

  /// The slot must be empty. The release pairs with the exchange in take().
  void put(TaskHeader& task) noexcept { task_.store(&task, std::memory_order_release); }

  /// Returns null if the slot is empty.
  TaskHeader* take() noexcept {
    TaskHeader* task = peek();
    if (!task) return nullptr;
    if (has_peers_) return task_.exchange(nullptr, std::memory_order_acquire);
    task_.store(nullptr, std::memory_order_relaxed);
    return task;
  }

  /// The answer may be out of date and holds no reference, so the caller may only compare it.
  TaskHeader* peek() const noexcept { return task_.load(std::memory_order_relaxed); }

 private:
  Atomic<TaskHeader*> task_{nullptr};
  const bool has_peers_;
};

}  // namespace rouse::detail
