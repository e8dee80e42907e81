#include <atomic>
#include <future>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

rouse::Task<std::uint64_t> identity(std::uint64_t value) { co_return value; }

rouse::Task<std::uint64_t> spawn_in_rounds(std::uint64_t rounds, std::uint64_t tasks) {
  std::uint64_t sum = 0;
  for (std::uint64_t round = 0; round < rounds; ++round) sum += co_await fan_out(tasks, identity);
  co_return sum;
}

struct Tally {
  std::uint64_t goal;
  std::promise<void> reached = {};
  alignas(64) std::atomic<std::uint64_t> count = 0;
};

rouse::Task<> bump(Tally& tally) {
  const std::uint64_t goal = tally.goal;
  if (++tally.count == goal) std::promise(std::move(tally.reached)).set_value();
  co_return;
}

rouse::Task<std::uint64_t> yielder(std::uint64_t yields) {
  std::uint64_t count = 0;
  for (; count < yields; ++count) co_await rouse::yield_now();
  co_return count;
}

}  // namespace

Measurement spawn_join(rouse::Runtime& runtime, std::uint64_t rounds, std::uint64_t tasks, std::uint64_t parents) {
  return timed(runtime, parents * rounds * tasks,
               fan_out(parents, [=](std::uint64_t) { return spawn_in_rounds(rounds, tasks); }));
}

Measurement spawn_remote(rouse::Runtime& runtime, std::uint64_t tasks) {
  Tally tally{.goal = tasks};
  const std::future<void> all_ran = tally.reached.get_future();
  const auto start = std::chrono::steady_clock::now();
  for (std::uint64_t i = 0; i < tasks; ++i) runtime.spawn(bump(tally));
  all_ran.wait();
  return {nanoseconds_since(start) / static_cast<double>(tasks), tally.count};
}

Measurement yield(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t yields) {
  return timed(runtime, tasks * yields, fan_out(tasks, [yields](std::uint64_t) { return yielder(yields); }));
}

}  // namespace workloads
