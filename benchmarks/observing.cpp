// What traces, histograms and dumps cost.
#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "workloads/workloads.hpp"

namespace {

using namespace std::chrono_literals;

double best_yield(rouse::Runtime& runtime) {
  std::array<double, 5> figures{};
  std::ranges::generate(figures, [&] { return workloads::yield(runtime, 200, 10'000).figure; });
  return std::ranges::min(figures);
}

void show_poll_costs() {
  rouse::Runtime runtime({.workers = 1});
  const double plain = best_yield(runtime);
  runtime.start_tracing();
  fmt::print("tracing adds {:.0f} ns to a poll of {:.0f} ns\n", best_yield(runtime) - plain, plain);
  rouse::Runtime timed({.workers = 1, .histograms = true});
  fmt::print("histograms add {:.0f} ns\n", best_yield(timed) - plain);
}

rouse::Task<> sleep_long() { co_await rouse::sleep(1h); }

void show_dump_cost() {
  constexpr std::size_t tasks = 1'000'000;
  rouse::Runtime runtime;
  for (std::size_t i = 0; i < tasks; ++i) runtime.spawn(sleep_long());
  while (runtime.metrics().timers < tasks) std::this_thread::sleep_for(1ms);

  auto start = std::chrono::steady_clock::now();
  const rouse::Dump dump = runtime.dump();
  const std::size_t bytes = rouse::to_string(dump).size();
  fmt::print("a dump of {} tasks takes {:.0f} ms, as {} bytes of text\n", dump.tasks,
             workloads::nanoseconds_since(start) / 1e6, bytes);
  start = std::chrono::steady_clock::now();
  const std::size_t json_bytes = rouse::to_json(dump).size();
  fmt::print("its {} bytes of JSON take {:.0f} ms more\n", json_bytes, workloads::nanoseconds_since(start) / 1e6);
}

}  // namespace

int main() {
  show_poll_costs();
  show_dump_cost();
}
