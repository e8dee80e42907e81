// Runs one workload once, at the size at which the other runtimes run it, and prints its figure and its checksum.
#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <map>
#include <string>

#include "workloads/workloads.hpp"

namespace {

using rouse::Runtime;

/// The exit code that `peers/compare` takes to mean "this runtime has no such workload".
constexpr int unsupported = 3;

const std::map<std::string, workloads::Measurement (*)(Runtime&)> rows = {
    {"spawn_join", [](Runtime& runtime) { return workloads::spawn_join(runtime, 2'000, 1'000); }},
    {"spawn_remote", [](Runtime& runtime) { return workloads::spawn_remote(runtime, 1'000'000); }},
    {"yield", [](Runtime& runtime) { return workloads::yield(runtime, 200, 50'000); }},
    {"ping_pong", [](Runtime& runtime) { return workloads::ping_pong(runtime, 100, 20'000); }},
    {"channel", [](Runtime& runtime) { return workloads::channel(runtime, 4, 1'000'000); }},
    {"mutex", [](Runtime& runtime) { return workloads::mutex(runtime, 100, 20'000); }},
    {"trickle", [](Runtime& runtime) { return workloads::trickle(runtime, 1'000); }},
    {"timeout", [](Runtime& runtime) { return workloads::timeout(runtime, 1'000, 2'000); }},
    {"fib", [](Runtime& runtime) { return workloads::fib(runtime, 32); }},
    {"tcp_echo", [](Runtime& runtime) { return workloads::tcp_echo(runtime, 64, 2'000); }},
    {"lateness", [](Runtime& runtime) { return workloads::lateness(runtime, 1'000); }},
    {"sleepers", [](Runtime& runtime) { return workloads::sleepers(runtime, 1'000'000); }},
    {"fiber_yield", [](Runtime& runtime) { return workloads::fiber_yield(runtime, 200, 50'000); }},
    {"fiber_spawn", [](Runtime& runtime) { return workloads::fiber_spawn(runtime, 200, 1'000); }},
    {"fiber_sleepers", [](Runtime& runtime) { return workloads::fiber_sleepers(runtime, 100'000); }},
    {"actor", [](Runtime& runtime) { return workloads::actor(runtime, 100, 20'000); }},
    {"broadcast", [](Runtime& runtime) { return workloads::broadcast(runtime, 200, 10'000); }},
    {"blocking", [](Runtime& runtime) { return workloads::blocking(runtime, 64, 1'000); }},
    {"file_read", [](Runtime& runtime) { return workloads::file_read(runtime, 64, 1'000); }},
    {"timer_storm", [](Runtime& runtime) { return workloads::timer_storm(runtime, 50'000, 10); }},
    {"busy_timer", [](Runtime& runtime) { return workloads::busy_timer(runtime, 100); }},
    {"busy_echo", [](Runtime& runtime) { return workloads::busy_echo(runtime, 100); }},
    {"pipeline", [](Runtime& runtime) { return workloads::pipeline(runtime, 2'000); }},
};

}  // namespace

int main(int argc, char** argv) {
  std::string workload;
  std::size_t workers = 0;
  CLI::App app("Runs one workload once, and prints its figure and its checksum.");
  app.add_option("workload", workload)->required();
  app.add_option("workers", workers)
      ->required()
      ->check(CLI::Range(std::size_t{1}, rouse::RuntimeOptions::most_workers));
  CLI11_PARSE(app, argc, argv);

  const auto row = rows.find(workload);
  if (row == rows.end()) {
    fmt::print(stderr, "There is no workload '{}'. There are:\n", workload);
    for (const auto& [name, run] : rows) fmt::print(stderr, "  {}\n", name);
    return unsupported;
  }
  Runtime runtime({.workers = workers});
  const workloads::Measurement measured = row->second(runtime);
  fmt::print("{:.2f} {}\n", measured.figure, measured.checksum);
}
