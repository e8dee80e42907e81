// A worker is a thread that runs this loop around one core.
#pragma once

#include "scheduler/core.hpp"
#include "scheduler/shared.hpp"

namespace rouse::detail {

/// Returns when the runtime stops.
inline void run_worker(Core& core) noexcept {
  const Core::Guard guard(core);
  while (!core.shared().is_stopping()) {
    if (core.tick()) continue;
    while (!core.search()) {
      if (!core.park()) return;
    }
  }
}

}  // namespace rouse::detail
