// Makes allocations and thread starts fail on purpose, on whichever thread they happen.
//
// Only the build with AddressSanitizer reaches every coroutine frame and task, because there the memory pool takes each
// block from operator new.
#pragma once

#include <functional>
#include <new>
#include <utility>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// Which of the allocations and thread starts fail, counted from 0.
struct FaultPlan {
  long first = 0;
  bool lasts = true;  ///< Whether all allocations and thread starts after `first` fail too.
};

/// Calls `call` under the plan, and returns whether an injected failure happened. `call` must not use doctest, which
/// allocates. `call` returns true if its result is right. The test fails if `call` returns false, or throws an
/// exception that no injected failure explains.
bool call_with_faults(FaultPlan plan, const std::function<bool()>& call);

/// Calls `attempt` with each plan in turn, until `attempt` returns false to say that no injected failure happened.
void for_each_fault(const std::function<bool(FaultPlan)>& attempt);

/// Code that cannot throw, such as a callback of OpenSSL, reports a lack of memory as `ENOMEM`. This function turns
/// that back into the exception that `call_with_faults` expects.
template <class T>
T unless_out_of_memory(Result<T> result) {
  if (result.error() == std::errc::not_enough_memory) throw std::bad_alloc();
  return std::move(result).value();
}

/// Makes work for a scenario, and counts how much of that work has not yet finished or been drained.
struct Witness {
  /// Work that waits, spawns a child, and needs a drain. It gives `number`.
  Task<int> job(int number);
  /// Like `job`, but it ends only when it is cancelled.
  Task<int> endless_job();

  Census borrowed;  ///< Counts work that must be gone when the scenario returns or throws.
  Census detached;  ///< Counts work that may outlive the scenario, but not the runtime.
};

/// Fails each allocation and thread start in turn, in a task that runs `scenario`. Each time it checks that everything
/// was drained, and that the runtime can still run the scenario. To cover a new feature, call this function with a
/// scenario that uses the feature.
void check_under_faults(const std::function<Task<bool>(Witness&)>& scenario);

}  // namespace rouse::test
