// What the tests of the simulated network share. The tests run on fibers, which are cheaper to compile than coroutines.
#pragma once

#include <functional>

#include <rouse/rouse.hpp>

#include "io/sockets.hpp"
#include "sim/seeds.hpp"

namespace rouse::test {

inline Task<> on_a_fiber(std::function<void()> body) {
  auto running = fiber(std::move(body));
  co_await running;
}

inline void on_fibers(std::uint64_t seeds, const std::function<void()>& test) {
  on_seeds(seeds, [&] { return on_a_fiber(test); });
}

/// Adds a host that runs `program` on a fiber, and lets the program start.
inline Host add_started(Cluster& cluster, std::string_view name, const std::function<void()>& program,
                        const HostOptions& options = {}) {
  Host host = cluster.add(name, [program] { return on_a_fiber(program); }, options);
  wait(sleep(10ms));
  return host;
}

/// Runs `body` in the host's program, and waits for its end.
inline void run_on(const Host& host, const std::function<void()>& body) {
  wait(host.spawner().spawn(on_a_fiber(body)));
}

}  // namespace rouse::test
