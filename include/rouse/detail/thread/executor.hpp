// What code inside a poll needs of the executor that has called it, in order to block the thread.
#pragma once

#include <rouse/core/context.hpp>

namespace rouse::detail {

/// Whatever runs tasks on this thread. Only that thread calls it, from inside a poll.
class Executor {
 public:
  /// Lets another thread run the tasks until `take_back`. Throws if there is no such thread and none can be started.
  /// An executor that has only one thread does nothing.
  virtual void hand_off() {}
  /// Undoes `hand_off`, and may wait for the other thread's current poll.
  virtual void take_back() noexcept {}

  /// Does `block_until`, and has the executor's other tasks run while `step` waits. If the steps drain a future that
  /// is being destroyed, `undrained` names that future, and otherwise it is null.
  virtual void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept = 0;

  /// A simulation may run other tasks before this returns, as other workers could have done.
  virtual void offer_preemption() noexcept {}

 protected:
  ~Executor() = default;
};

}  // namespace rouse::detail
