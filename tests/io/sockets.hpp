// What the tests of the kernel's sockets and of the simulator's share.
#pragma once

#include <unistd.h>

#include <string>

#include <rouse/rouse.hpp>

#include "support/descriptors.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// Runs `test` on a fiber of a runtime with one worker.
inline void on_kernel(void (*test)()) { Runtime({.workers = 1}).block_on(fiber(test)); }

/// Runs `test` against the kernel and then in many simulations. Both networks must behave alike.
inline void on_kernel_and_simulator(void (*test)()) {
  on_kernel(test);
  explore([&] { return fiber(test); }, {.seeds = 20, .simulation = {.spurious_polls = true}});
}

inline SocketAddress address_of(std::string_view text) { return *SocketAddress::parse(text); }

/// An abstract name that no other process uses.
inline std::string own_unix_name(const std::string& suffix) {
  return std::string(1, '\0') + "rouse-sockets-" + std::to_string(getpid()) + '-' + suffix;
}

/// Polls `future` once in the calling fiber, and returns true if the future has to wait.
template <Future F>
bool has_to_wait(F& future) {
  return wait(poll_fn([&](Context& cx) -> Poll<bool> {
    const BranchBudget budget(cx, true);
    return future.poll(cx).is_pending();
  }));
}

}  // namespace rouse::test
