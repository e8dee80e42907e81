// A worker's thread runs this loop around one core.
#pragma once

#include "scheduler/core.hpp"

namespace rouse::detail {

/// Returns true when the core is recalled, and false when the runtime stops. The way to stop is through `park`, after
/// a tick has emptied the LIFO slot: even when every task is complete, the slot may hold the last reference to one.
inline bool run_worker(Core& core, Executor* executor = nullptr) noexcept {
  const Core::Guard guard(core, executor);
  while (!core.remote().is_recalled.load()) {
    if (core.tick()) continue;
    while (!core.search()) {
      if (!core.park()) return false;
    }
    core.tick();  // This runs the task that the search has found, which no thief could reach during a recall.
  }
  return true;
}

}  // namespace rouse::detail
