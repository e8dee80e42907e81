// Microbenchmarks. A number after the name is the count of workers.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <thread>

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

/// What one event costs a host: it spawns a task from its own callback, and later calls `run_ready`.
void local_spawn_and_run(benchmark::State& state) {
  rouse::LocalRuntime local;
  for ([[maybe_unused]] auto iteration : state) {
    local.spawn(one());
    local.run_ready();
  }
}
BENCHMARK(local_spawn_and_run);

rouse::Task<> yield_each_iteration(benchmark::State& state) {
  while (state.KeepRunning()) co_await rouse::yield_now();
}

/// `run_ready` reads the clock after each poll, and `block_on` after every eighth.
void local_yield(benchmark::State& state, bool in_host) {
  rouse::LocalRuntime local;
  auto yielding = local.spawn(yield_each_iteration(state));
  while (in_host && local.run_ready()) {
  }
  local.block_on(yielding);
}
BENCHMARK_CAPTURE(local_yield, run_ready, true);
BENCHMARK_CAPTURE(local_yield, block_on, false);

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
BENCHMARK(rescue_from_a_stuck_worker)->UseManualTime()->Unit(benchmark::kMicrosecond)->Iterations(50);

rouse::Task<> ask_if_due(benchmark::IterationCount calls) {
  for (; calls > 0; --calls) co_await rouse::yield_if_due();
}

void yield_if_due(benchmark::State& state) {
  Runtime runtime({.workers = 1});
  while (state.KeepRunningBatch(state.max_iterations)) runtime.block_on(ask_if_due(state.max_iterations));
}
BENCHMARK(yield_if_due)->UseRealTime();

void block_in_place(benchmark::State& state) {
  Runtime({.workers = 1}).block_on([&]() -> rouse::Task<> {
    while (state.KeepRunning()) rouse::block_in_place([] {});
    co_return;
  });
}
BENCHMARK(block_in_place)->UseRealTime();

rouse::Task<> compute_for_ever(std::chrono::microseconds poll, std::atomic<std::int64_t>& microseconds) {
  for (;;) {
    for (const auto end = std::chrono::steady_clock::now() + poll; std::chrono::steady_clock::now() < end;) {
    }
    microseconds += poll.count();
    co_await rouse::yield_now();
  }
}

/// A few tasks with short polls and 1000 shares, beside many with long polls and 100. The tasks count their own time.
void ratio_of_two_groups(benchmark::State& state) {
  std::atomic<std::int64_t> in_default = 0;
  std::atomic<std::int64_t> in_batch = 0;
  Runtime runtime({.workers = static_cast<std::size_t>(state.range(0))});
  const rouse::Group batch = runtime.group({.shares = 100});
  for (std::size_t task = 0; task < runtime.workers(); ++task) runtime.spawn(compute_for_ever(20us, in_default));
  for (int task = 0; task < 200; ++task) runtime.spawn(compute_for_ever(1ms, in_batch), {.group = batch});
  for ([[maybe_unused]] auto iteration : state) std::this_thread::sleep_for(1s);
  state.counters["ratio"] = static_cast<double>(in_default) / static_cast<double>(in_batch);
}
BENCHMARK(ratio_of_two_groups)->Arg(1)->Arg(2)->Iterations(2)->Unit(benchmark::kSecond);

/// The time from an outside thread's spawn to its poll, beside a batch group that is saturated with polls of 100 µs.
void request_beside_a_batch_group(benchmark::State& state) {
  std::atomic<std::int64_t> in_batch = 0;
  Runtime runtime({.workers = static_cast<std::size_t>(state.range(0))});
  const rouse::Group batch = runtime.group({.shares = 100});
  for (int task = 0; task < 100; ++task) runtime.spawn(compute_for_ever(100us, in_batch), {.group = batch});
  std::vector<double> waits;
  for ([[maybe_unused]] auto iteration : state) {
    std::this_thread::sleep_for(330us);
    const auto start = std::chrono::steady_clock::now();
    waits.push_back(runtime.block_on([&]() -> rouse::Task<double> { co_return workloads::nanoseconds_since(start); }));
  }
  std::ranges::sort(waits);
  state.counters["p99_us"] = waits[waits.size() * 99 / 100] / 1e3;
}
BENCHMARK(request_beside_a_batch_group)->Arg(1)->Arg(2)->Iterations(2000)->Unit(benchmark::kMicrosecond);

/// A hundred tasks share one `RwLock`, and each takes it for writing once in `period` times.
workloads::Measurement read_mostly(Runtime& runtime, std::uint64_t period) {
  static constexpr std::uint64_t tasks = 100;
  static constexpr std::uint64_t locks = 20'000;
  rouse::RwLock<std::uint64_t> counter(0);
  const auto use = [&](std::uint64_t) -> rouse::Task<std::uint64_t> {
    std::uint64_t sum = 0;
    for (std::uint64_t left = locks; left > 0; left -= period) {
      for (std::uint64_t i = 1; i < period; ++i) sum += *co_await counter.read();
      ++*co_await counter.write();
    }
    co_return sum;
  };
  return workloads::timed(runtime, tasks * locks, workloads::fan_out(tasks, use));
}

}  // namespace

int main(int argc, char** argv) {
  add("spawn_join", "ns a task", [](Runtime& runtime) { return workloads::spawn_join(runtime, 20, 1'000); });
  add("spawn_remote", "ns a task", [](Runtime& runtime) { return workloads::spawn_remote(runtime, 20'000); });
  add("yield", "ns a yield", [](Runtime& runtime) { return workloads::yield(runtime, 200, 1'000); });
  add("ping_pong", "ns a round trip", [](Runtime& runtime) { return workloads::ping_pong(runtime, 100, 1'000); });
  add("channel", "ns a message", [](Runtime& runtime) { return workloads::channel(runtime, 4, 100'000); });
  add("mutex", "ns a lock", [](Runtime& runtime) { return workloads::mutex(runtime, 100, 2'000); });
  add("rw_lock_100", "ns a lock", [](Runtime& runtime) { return read_mostly(runtime, 100); });
  add("rw_lock_10000", "ns a lock", [](Runtime& runtime) { return read_mostly(runtime, 10'000); });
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
