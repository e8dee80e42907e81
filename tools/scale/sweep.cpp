#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "results.hpp"
#include "workloads/workloads.hpp"

namespace scale {
namespace {

using namespace std::chrono_literals;
using rouse::Runtime;

/// Enough tasks for a few hundred workers. The connections fit the usual limit of 1024 open files.
constexpr std::uint64_t many = 1024;
constexpr std::uint64_t connections = 400;

/// A run is repeated with a larger `size` until it is long enough, which also warms the runtime up.
struct Workload {
  const char* name;
  const char* operation;
  workloads::Measurement (*run)(Runtime&, std::uint64_t size);
};

unsigned fibonacci_argument(std::uint64_t size) {
  return 20 + static_cast<unsigned>(std::log(static_cast<double>(size)) / std::log(std::numbers::phi));
}

constexpr std::array all_workloads{
    Workload{"spawn", "task",
             [](Runtime& on, std::uint64_t size) { return workloads::spawn_join(on, size, 32, many); }},
    Workload{"yield", "yield",
             [](Runtime& on, std::uint64_t size) { return workloads::yield(on, 4 * many, 8 * size); }},
    Workload{"fork_join", "fork",
             [](Runtime& on, std::uint64_t size) { return workloads::fib(on, fibonacci_argument(size)); }},
    Workload{"channels", "round trip",
             [](Runtime& on, std::uint64_t size) { return workloads::ping_pong(on, many, 8 * size); }},
    Workload{"timers", "timeout",
             [](Runtime& on, std::uint64_t size) { return workloads::timeout(on, many, 8 * size); }},
    Workload{"fibers", "yield",
             [](Runtime& on, std::uint64_t size) { return workloads::fiber_yield(on, many, 32 * size); }},
    Workload{"tcp", "round trip",
             [](Runtime& on, std::uint64_t size) { return workloads::tcp_echo(on, connections, 16 * size); }},
};

constexpr std::array loads{0.1, 0.3, 0.5, 0.7, 0.9};
/// With this many events, ten lie beyond the 99.9th percentile.
constexpr double least_events = 10'000;

double percentile(const std::vector<double>& sorted, double share) {
  return sorted[static_cast<std::size_t>(share * static_cast<double>(sorted.size()))];
}

double steals_in(const Runtime& runtime) {
  double steals = 0;
  for (const rouse::WorkerMetrics& worker : runtime.metrics().workers) steals += static_cast<double>(worker.steals);
  return steals;
}

std::uint64_t warm_up(const Workload& workload, Runtime& runtime, double seconds) {
  for (std::uint64_t size = 1;;) {
    const auto start = std::chrono::steady_clock::now();
    workload.run(runtime, size);
    const double took = workloads::nanoseconds_since(start) / 1e9;
    if (took >= 0.8 * seconds) return size;
    size = static_cast<std::uint64_t>(std::ceil(static_cast<double>(size) * std::min(seconds / took, 8.0)));
  }
}

Json measure(const Workload& workload, std::size_t workers, const Plan& plan) {
  Runtime runtime({.workers = workers});
  const std::uint64_t size = warm_up(workload, runtime, plan.seconds_a_run);
  const double steals_before = steals_in(runtime);
  std::vector<double> figures(plan.repeats);
  std::ranges::generate(figures, [&] { return workload.run(runtime, size).figure; });
  std::ranges::sort(figures);
  return {{"workers", workers},
          {"oversubscribed", workers > rouse::available_cpus()},
          {"median_ns", percentile(figures, 0.5)},
          {"min_ns", figures.front()},
          {"max_ns", figures.back()},
          {"steals_a_run", (steals_in(runtime) - steals_before) / plan.repeats}};
}

}  // namespace

bool Plan::includes(std::string_view name) const { return only.empty() || std::ranges::count(only, name) > 0; }

std::vector<std::string> workload_names() {
  std::vector<std::string> names(all_workloads.size());
  std::ranges::transform(all_workloads, names.begin(), &Workload::name);
  names.emplace_back("latency");
  return names;
}

Json sweep(const Plan& plan) {
  Json results = Json::array();
  for (const Workload& workload : all_workloads) {
    if (!plan.includes(workload.name)) continue;
    fmt::print("\n{}, ns a {}\nworkers     median        min        max  speed-up  efficiency     steals\n",
               workload.name, workload.operation);
    Json points = Json::array();
    for (const std::size_t workers : plan.workers) {
      Json& point = points.emplace_back(measure(workload, workers, plan));
      const auto number = [&](const char* key) { return point[key].get<double>(); };
      point["speed_up"] = points[0]["median_ns"].get<double>() / number("median_ns");
      point["efficiency"] = number("speed_up") * static_cast<double>(plan.workers.front()) / number("workers");
      fmt::print("{:7} {:10.1f} {:10.1f} {:10.1f} {:9.2f} {:10.0f}% {:10.0f}{}\n", workers, number("median_ns"),
                 number("min_ns"), number("max_ns"), number("speed_up"), 100 * number("efficiency"),
                 number("steals_a_run"), point["oversubscribed"] ? "  more workers than CPUs" : "");
      std::fflush(stdout);
    }
    results.push_back({{"name", workload.name}, {"operation", workload.operation}, {"points", points}});
  }
  return results;
}

Json measure_latency(const Plan& plan) {
  // The thread that sends needs a CPU, and about a microsecond for each event.
  const std::size_t workers = std::clamp<std::size_t>(rouse::available_cpus() - 1, 1, plan.workers.back());
  const std::chrono::nanoseconds work = std::max<std::chrono::nanoseconds>(20us, 4us * workers);
  const double capacity = static_cast<double>(workers) * 1e9 / static_cast<double>(work.count());
  fmt::print("\nlatency, µs from wake to run, on {} worker(s) with {} µs of work an event\n", workers, work / 1us);
  fmt::print("   load   events/s     median       99th     99.9th\n");

  Runtime runtime({.workers = workers});
  workloads::wake_delays(runtime, work, capacity / 2, 2000);
  Json points = Json::array();
  for (const double load : loads) {
    const double rate = load * capacity;
    const auto events = static_cast<std::size_t>(std::max(least_events, rate * plan.seconds_a_run * plan.repeats));
    const std::vector<double> delays = workloads::wake_delays(runtime, work, rate, events);
    const std::array shown{percentile(delays, 0.5), percentile(delays, 0.99), percentile(delays, 0.999)};
    points.push_back({{"load", load},
                      {"events_a_second", rate},
                      {"events", events},
                      {"p50_ns", shown[0]},
                      {"p99_ns", shown[1]},
                      {"p999_ns", shown[2]}});
    fmt::print("{:6.0f}% {:10.0f} {:10.1f} {:10.1f} {:10.1f}\n", 100 * load, rate, shown[0] / 1e3, shown[1] / 1e3,
               shown[2] / 1e3);
    std::fflush(stdout);
  }
  return {{"workers", workers}, {"work_ns", work.count()}, {"points", points}};
}

}  // namespace scale
