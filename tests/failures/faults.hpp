// Makes allocations and thread starts fail on purpose, on whichever thread they happen.
//
// Only the build with AddressSanitizer reaches every coroutine frame and task, because there the pool takes each block
// from operator new.
#pragma once

#include <atomic>
#include <functional>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// Which of the allocations and thread starts fail, counted from 0.
struct FaultPlan {
  long first = 0;
  bool lasts = true;  ///< All later ones fail too.
};

/// Calls `call` under the plan, and says whether a fault was met. `call` must not use doctest, which allocates. It
/// returns true if its result is right. The test fails if that is false, or if it throws without a fault as the cause.
bool call_with_faults(FaultPlan plan, const std::function<bool()>& call);

/// Calls `attempt` with each plan in turn, until it answers that no fault was met.
void for_each_fault(const std::function<bool(FaultPlan)>& attempt);

/// What the work of one call has started, and has to finish or drain.
struct Witness {
  /// Work that waits, spawns a child, and needs a drain. It gives `number`.
  Task<int> job(int number);
  /// The same without an end of its own.
  Task<int> endless_job();

  Census borrowed;  ///< All of it is gone when the call returns or throws.
  Census detached;  ///< It may live on for a while.
};

/// Fails each allocation and thread start in turn, in a task that runs `scenario`. Each time it checks that everything
/// was drained, and that the runtime can still run the scenario. A new feature needs no more than a call of this.
void check_under_faults(const std::function<Task<bool>(Witness&)>& scenario);

}  // namespace rouse::test
