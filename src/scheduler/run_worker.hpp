// A worker's thread runs this loop around one core.
#pragma once

#include "scheduler/core.hpp"

namespace rouse::detail {

/// Returns true when the core is recalled, or when a task that has blocked in place has not got the core back. Returns
/// false when the runtime stops. The way to stop is through `park`, after a tick has emptied the LIFO slot: even when
/// every task is complete, the slot may hold the last reference to one.
inline bool run_worker(Core& core, Executor* executor = nullptr) noexcept {
  const Core::Guard guard(core, executor);
  for (;;) {
    const bool had_tasks = core.tick();
    if (!core.belongs_to_this_thread() || core.remote().is_recalled.load()) return true;
    while (!had_tasks && !core.search()) {
      if (!core.park()) return false;
    }
  }
}

}  // namespace rouse::detail
