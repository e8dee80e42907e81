// What the tests of the simulated network share. The tests run on fibers, which are cheaper to compile than coroutines.
#pragma once

#include <functional>
#include <string>

#include <rouse/rouse.hpp>

#include "sim/seeds.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"

namespace rouse::test {

/// Runs `test` on a fiber, against the kernel and then in many simulations. Both networks must behave alike.
inline void on_both_networks(void (*test)()) {
  Runtime({.workers = 1}).block_on(fiber(test));
  explore([&] { return fiber(test); }, {.seeds = 20, .simulation = {.spurious_polls = true}});
}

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

inline SocketAddress numeric(std::string_view text) { return *SocketAddress::parse(text); }

}  // namespace rouse::test
