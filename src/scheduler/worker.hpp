// A worker is a thread that runs this loop around one core.
#pragma once

#include "scheduler/core.hpp"

namespace rouse::detail {

/// Returns when the runtime stops. The only way out is through `park`, after a tick has emptied the LIFO slot: even
/// when every task is complete, the slot may hold the last reference to one.
inline void run_worker(Core& core) noexcept {
  const Core::Guard guard(core);
  for (;;) {
    if (core.tick()) continue;
    while (!core.search()) {
      if (!core.park()) return;
    }
  }
}

}  // namespace rouse::detail
