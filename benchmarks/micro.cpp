// Microbenchmarks. A number after the name is the count of workers.
#include <benchmark/benchmark.h>

#include "workloads/workloads.hpp"

namespace {

using namespace std::chrono_literals;
using rouse::Runtime;

/// Each iteration is one run of a workload. `figure` is the workload's own measurement, in the unit of the label.
void workload(benchmark::State& state, const char* unit, workloads::Measurement (*run)(Runtime&)) {
  Runtime runtime({.workers = static_cast<std::size_t>(state.range(0))});
  double sum = 0;
  for ([[maybe_unused]] auto iteration : state) sum += run(runtime).figure;
  state.counters["figure"] = benchmark::Counter(sum, benchmark::Counter::kAvgIterations);
  state.SetLabel(unit);
}

void add(const char* name, const char* unit, workloads::Measurement (*run)(Runtime&)) {
  benchmark::RegisterBenchmark(name, workload, unit, run)
      ->RangeMultiplier(2)
      ->Range(1, static_cast<std::int64_t>(rouse::available_cpus()))
      ->Unit(benchmark::kMillisecond)
      ->UseRealTime();
}

rouse::Task<int> one() { co_return 1; }

rouse::Task<> await_children(benchmark::State& state) {
  while (state.KeepRunning()) {
    const int value = co_await one();
    benchmark::DoNotOptimize(value);
  }
}

void await_a_task(benchmark::State& state) { rouse::block_on(await_children(state)); }
BENCHMARK(await_a_task);

void set_and_cancel_a_timer(benchmark::State& state) {
  const rouse::Waker nobody;
  rouse::Context cx(nobody);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(rouse::sleep(1h).poll(cx));
}
BENCHMARK(set_and_cancel_a_timer);

/// One task wakes a second task and goes on computing. This measures the time until another worker has run the second
/// task.
void rescue_from_a_stuck_worker(benchmark::State& state) {
  Runtime runtime({.workers = 2});
  for ([[maybe_unused]] auto iteration : state) {
    std::atomic<bool> waiting = false;
    rouse::Waker waker;
    auto victim = runtime.spawn(rouse::poll_fn([&](rouse::Context& cx) -> rouse::Poll<> {
      if (waiting) return rouse::ready;
      waker = cx.waker();
      waiting = true;
      return rouse::pending;
    }));
    rouse::block_on(rouse::sleep(10ms));
    runtime.block_on(rouse::poll_fn([&](rouse::Context&) -> rouse::Poll<> {
      while (!waiting) {
      }
      const auto start = std::chrono::steady_clock::now();
      waker.wake();
      while (!victim.is_finished()) {
      }
      state.SetIterationTime(workloads::nanoseconds_since(start) / 1e9);
      return rouse::ready;
    }));
  }
}
BENCHMARK(rescue_from_a_stuck_worker)->UseManualTime()->Unit(benchmark::kMillisecond)->Iterations(20);

}  // namespace

int main(int argc, char** argv) {
  add("spawn_join", "ns a task", [](Runtime& runtime) { return workloads::spawn_join(runtime, 20, 1'000); });
  add("spawn_remote", "ns a task", [](Runtime& runtime) { return workloads::spawn_remote(runtime, 20'000); });
  add("yield", "ns a yield", [](Runtime& runtime) { return workloads::yield(runtime, 200, 1'000); });
  add("ping_pong", "ns a round trip", [](Runtime& runtime) { return workloads::ping_pong(runtime, 100, 1'000); });
  add("channel", "ns a message", [](Runtime& runtime) { return workloads::channel(runtime, 4, 100'000); });
  add("mutex", "ns a lock", [](Runtime& runtime) { return workloads::mutex(runtime, 100, 2'000); });
  add("trickle", "CPU ns a message", [](Runtime& runtime) { return workloads::trickle(runtime, 100); });
  add("timeout", "ns a timeout", [](Runtime& runtime) { return workloads::timeout(runtime, 1'000, 100); });
  add("fib", "ns a fork", [](Runtime& runtime) { return workloads::fib(runtime, 28); });
  add("queens", "ns a solution", [](Runtime& runtime) { return workloads::queens(runtime, 12); });
  add("tree", "ns a leaf", [](Runtime& runtime) { return workloads::tree(runtime, 1'000'000); });
  add("tcp_echo", "ns a round trip", [](Runtime& runtime) { return workloads::tcp_echo(runtime, 64, 200); });
  add("fiber_yield", "ns a yield", [](Runtime& runtime) { return workloads::fiber_yield(runtime, 200, 1'000); });
  add("fiber_spawn", "ns a fiber", [](Runtime& runtime) { return workloads::fiber_spawn(runtime, 20, 1'000); });
  add("lateness", "ns late", [](Runtime& runtime) { return workloads::lateness(runtime, 100); });

  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
}
