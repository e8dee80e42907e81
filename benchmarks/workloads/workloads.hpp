// The workloads that are compared with other runtimes. They use the public API, as a user would.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

namespace workloads {

struct Measurement {
  double figure;  ///< Lower is better.
  std::uint64_t checksum;
};

inline double nanoseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

inline double process_cpu_nanoseconds() { return static_cast<double>(std::clock()) * 1e9 / CLOCKS_PER_SEC; }

inline void spin_until(std::chrono::steady_clock::time_point end) {
  while (std::chrono::steady_clock::now() < end) {
  }
}

/// Runs `root`, and returns the nanoseconds for each operation, with the result of `root` as the checksum.
inline Measurement timed(rouse::Runtime& runtime, std::uint64_t operations, rouse::Task<std::uint64_t> root) {
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t checksum = runtime.block_on(std::move(root));
  return {nanoseconds_since(start) / static_cast<double>(operations), checksum};
}

/// Spawns `make(0)` to `make(count - 1)`, awaits them all and adds up their results.
template <class Make>
rouse::Task<std::uint64_t> fan_out(std::uint64_t count, Make make) {
  std::vector<rouse::JoinHandle<std::uint64_t>> handles;
  handles.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) handles.push_back(rouse::spawn(make(i)));
  std::uint64_t sum = 0;
  for (auto& handle : handles) sum += co_await std::exchange(handle, {});
  co_return sum;
}

/// The most memory that the process has had resident so far.
double peak_resident_bytes();

// tasks.cpp
Measurement spawn_join(rouse::Runtime& runtime, std::uint64_t rounds, std::uint64_t tasks, std::uint64_t parents = 1);
Measurement spawn_remote(rouse::Runtime& runtime, std::uint64_t tasks);
Measurement yield(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t yields);

// timers.cpp
Measurement timeout(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t timeouts);
/// Sleeps for `nap` again and again, and returns the nanoseconds by which each sleep was late.
rouse::Task<std::vector<double>> lateness_of_sleeps(std::chrono::nanoseconds nap, std::uint64_t sleeps);
/// The median of the nanoseconds by which a sleep is late.
Measurement lateness(rouse::Runtime& runtime, std::uint64_t sleeps);
/// The growth of the peak resident bytes, for each task.
Measurement sleepers(rouse::Runtime& runtime, std::uint64_t tasks);

// sync.cpp
Measurement ping_pong(rouse::Runtime& runtime, std::uint64_t pairs, std::uint64_t round_trips);
Measurement channel(rouse::Runtime& runtime, std::uint64_t producers, std::uint64_t messages);
Measurement mutex(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t locks);
/// The whole process's CPU time for each message, when messages come 1 ms apart from an outside thread.
Measurement trickle(rouse::Runtime& runtime, std::uint64_t messages);

// latency.cpp
/// The calling thread wakes tasks at random times that are fixed beforehand, however far the tasks fall behind. Each
/// woken task then computes for `work`. Returns the nanoseconds from each planned time until its task ran, sorted.
std::vector<double> wake_delays(rouse::Runtime& runtime, std::chrono::nanoseconds work, double events_a_second,
                                std::size_t events);

// sockets.cpp
/// Spawns a server on loopback that accepts this many connections, and returns its address.
rouse::Task<rouse::SocketAddress> start_echo_server(std::uint64_t connections);
Measurement tcp_echo(rouse::Runtime& runtime, std::uint64_t connections, std::uint64_t round_trips);

// service.cpp
Measurement actor(rouse::Runtime& runtime, std::uint64_t clients, std::uint64_t requests);
Measurement broadcast(rouse::Runtime& runtime, std::uint64_t receivers, std::uint64_t messages);
Measurement blocking(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t calls);
Measurement file_read(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t reads);
/// The whole process's CPU time for each timer that fires.
Measurement timer_storm(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t sleeps);
/// The 90th percentile of a sleep's lateness, beside tasks that keep every worker busy until the runtime ends.
Measurement busy_timer(rouse::Runtime& runtime, std::uint64_t sleeps);
/// The 90th percentile of a round trip from an outside thread, beside tasks that keep every worker busy until the
/// runtime ends.
Measurement busy_echo(rouse::Runtime& runtime, std::uint64_t round_trips);
Measurement pipeline(rouse::Runtime& runtime, std::uint64_t items);

// fibers.cpp
Measurement fiber_yield(rouse::Runtime& runtime, std::uint64_t fibers, std::uint64_t yields);
Measurement fiber_spawn(rouse::Runtime& runtime, std::uint64_t rounds, std::uint64_t fibers);
/// The growth of the peak resident bytes, for each fiber.
Measurement fiber_sleepers(rouse::Runtime& runtime, std::uint64_t fibers);

// forks.cpp: the figures are nanoseconds for each fork, each solution and each leaf, in that order
Measurement fib(rouse::Runtime& runtime, unsigned n);
Measurement queens(rouse::Runtime& runtime, unsigned size);
/// Sums the leaves of a tree in which each node has ten children.
Measurement tree(rouse::Runtime& runtime, std::uint64_t leaves);

}  // namespace workloads
