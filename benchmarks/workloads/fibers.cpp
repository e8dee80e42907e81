#include "workloads/workloads.hpp"

namespace workloads {
namespace {

using namespace std::chrono_literals;

/// Runs `body(0)` to `body(count - 1)` on a fiber each, waits for them all and adds up their results.
template <class Body>
std::uint64_t fan_out_fibers(std::uint64_t count, Body body) {
  std::vector<rouse::JoinHandle<std::uint64_t>> handles;
  handles.reserve(count);
  for (std::uint64_t i = 0; i < count; ++i) handles.push_back(rouse::spawn(rouse::fiber([=] { return body(i); })));
  std::uint64_t sum = 0;
  for (auto& handle : handles) sum += rouse::wait(std::exchange(handle, {}));
  return sum;
}

template <class Root>
rouse::Task<std::uint64_t> on_fiber(Root root) {
  co_return co_await rouse::fiber(root);
}

}  // namespace

Measurement fiber_yield(rouse::Runtime& runtime, std::uint64_t fibers, std::uint64_t yields) {
  const auto yielder = [yields](std::uint64_t) {
    std::uint64_t count = 0;
    for (; count < yields; ++count) rouse::wait(rouse::yield_now());
    return count;
  };
  return timed(runtime, fibers * yields, on_fiber([=] { return fan_out_fibers(fibers, yielder); }));
}

Measurement fiber_spawn(rouse::Runtime& runtime, std::uint64_t rounds, std::uint64_t fibers) {
  const auto spawner = [=] {
    std::uint64_t sum = 0;
    for (std::uint64_t round = 0; round < rounds; ++round) sum += fan_out_fibers(fibers, std::identity());
    return sum;
  };
  return timed(runtime, rounds * fibers, on_fiber(spawner));
}

Measurement fiber_sleepers(rouse::Runtime& runtime, std::uint64_t fibers) {
  const auto sleeper = [](std::uint64_t) -> std::uint64_t {
    rouse::wait(rouse::sleep(3s));
    return 1;
  };
  const double before = peak_resident_bytes();
  const std::uint64_t woken = runtime.block_on(rouse::fiber([=] { return fan_out_fibers(fibers, sleeper); }));
  return {(peak_resident_bytes() - before) / static_cast<double>(fibers), woken};
}

}  // namespace workloads
