#include <sys/resource.h>

#include <algorithm>

#include "workloads/workloads.hpp"

namespace workloads {
namespace {

using namespace std::chrono_literals;

rouse::Task<std::uint64_t> yields_in_time(std::uint64_t count) {
  std::uint64_t in_time = 0;
  for (std::uint64_t i = 0; i < count; ++i) {
    const rouse::Result<void> yielded = co_await rouse::timeout(10s, rouse::yield_now());
    in_time += yielded.has_value() ? 1 : 0;
  }
  co_return in_time;
}

rouse::Task<std::uint64_t> sleeper() {
  co_await rouse::sleep(2s);
  co_return 1;
}

}  // namespace

double peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024;
}

Measurement timeout(rouse::Runtime& runtime, std::uint64_t tasks, std::uint64_t timeouts) {
  return timed(runtime, tasks * timeouts,
               fan_out(tasks, [timeouts](std::uint64_t) { return yields_in_time(timeouts); }));
}

rouse::Task<std::vector<double>> lateness_of_sleeps(std::chrono::nanoseconds nap, std::uint64_t sleeps) {
  std::vector<double> late;
  while (late.size() < sleeps) {
    const auto due = std::chrono::steady_clock::now() + nap;
    co_await rouse::sleep(nap);
    late.push_back(nanoseconds_since(due));
  }
  co_return late;
}

Measurement lateness(rouse::Runtime& runtime, std::uint64_t sleeps) {
  std::vector<double> late = runtime.block_on(lateness_of_sleeps(200us, sleeps));
  std::ranges::sort(late);
  return {late[late.size() / 2], late.size()};
}

Measurement sleepers(rouse::Runtime& runtime, std::uint64_t tasks) {
  const double before = peak_resident_bytes();
  const std::uint64_t woken = runtime.block_on(fan_out(tasks, [](std::uint64_t) { return sleeper(); }));
  return {(peak_resident_bytes() - before) / static_cast<double>(tasks), woken};
}

}  // namespace workloads
