// What the tests of socket options, readiness, datagrams and descriptors share.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <string>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// Runs `test` on a fiber of a runtime with one worker.
inline void on_kernel(void (*test)()) { Runtime({.workers = 1}).block_on(fiber(test)); }

/// Runs `test` against the kernel and then in many simulations. Both networks must behave alike.
inline void on_kernel_and_simulator(void (*test)()) {
  on_kernel(test);
  explore([&] { return fiber(test); }, {.seeds = 10, .simulation = {.spurious_polls = true}});
}

inline SocketAddress address_of(std::string_view text) { return *SocketAddress::parse(text); }

/// An abstract name that no other process uses.
inline std::string own_unix_name(const std::string& suffix) {
  return std::string(1, '\0') + "rouse-sockets-" + std::to_string(getpid()) + '-' + suffix;
}

inline int option_of(int fd, int level, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  REQUIRE(getsockopt(fd, level, name, &value, &size) == 0);
  return value;
}

inline bool closes_on_exec(int fd) { return fcntl(fd, F_GETFD) == FD_CLOEXEC; }

inline std::ptrdiff_t count_open_fds() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), std::filesystem::directory_iterator());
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
