// rouse-scale: how the runtime scales on this machine.
#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <fstream>
#include <thread>

#include <rouse/version.hpp>

#include "flags.hpp"
#include "results.hpp"

namespace scale {
namespace {

/// A quick sweep divides this time among its runs, however many worker counts it tries.
constexpr double seconds_of_a_quick_sweep = 15;

std::string cpu_model() {
  std::ifstream cpus("/proc/cpuinfo");
  for (std::string line; std::getline(cpus, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "unknown";
}

Json describe_machine() {
  utsname system{};
  uname(&system);
  return {{"cpu", cpu_model()},
          {"architecture", system.machine},
          {"cpus_available", rouse::available_cpus()},
          {"cpus_online", std::thread::hardware_concurrency()},
          {"memory_bytes", sysconf(_SC_PHYS_PAGES) * getpagesize()},
          {"kernel", system.release},
          {"compiler", __VERSION__},
          {"rouse", fmt::format("{}.{}.{}", ROUSE_VERSION_MAJOR, ROUSE_VERSION_MINOR, ROUSE_VERSION_PATCH)}};
}

void complete(Plan& plan, bool quick) {
  if (plan.workers.empty()) {
    for (std::size_t count = 1; count < rouse::available_cpus(); count *= 2) plan.workers.push_back(count);
    plan.workers.push_back(rouse::available_cpus());
  }
  std::ranges::sort(plan.workers);
  plan.workers.erase(std::ranges::unique(plan.workers).begin(), plan.workers.end());
  if (plan.repeats == 0) plan.repeats = quick ? 5 : 9;
  const auto runs = static_cast<double>(workload_names().size() * plan.workers.size() * plan.repeats);
  plan.seconds_a_run = quick ? std::min(seconds_of_a_quick_sweep / runs, 0.1) : 0.5;
}

void run(const Plan& plan, const std::filesystem::path& folder) {
  // Check the folder first, so that a bad folder does not waste the measurements.
  std::filesystem::create_directories(folder);
  std::filesystem::current_path(folder);
  if (access(".", W_OK) != 0) throw std::system_error(errno, std::system_category(), "--out " + folder.string());

  Json results{{"format", 1}, {"machine", describe_machine()}, {"repeats", plan.repeats}};
  fmt::print("{}, {} CPU(s) available\n", cpu_model(), rouse::available_cpus());
  results["workloads"] = sweep(plan);
  if (plan.includes("latency")) results["latency"] = measure_latency(plan);
  if (!(std::ofstream("results.json") << results.dump(2) << '\n' << std::flush)) {
    throw std::system_error(errno, std::system_category(), "results.json");
  }
  if (!plot(results)) {
    throw std::runtime_error("results.json is written, but the plots are not: install gnuplot, and run it on plots.gp");
  }
  fmt::print("\nresults.json and the plots are in {}\n", folder.string());
}

}  // namespace
}  // namespace scale

int main(int argc, char** argv) {
  scale::Plan plan;
  bool quick = false;
  std::string folder = "rouse-scale-results";
  CLI::App app("Measures how rouse scales on this machine, and its latency under rising load.", "rouse-scale");
  app.add_flag("--quick", quick, "Shorter runs, under a minute in all");
  app.add_option("--out", folder, "The folder for results.json and the plots")->capture_default_str();
  app.add_option("--workers", plan.workers, "By default 1, 2, 4 and so on, up to the number of CPUs")
      ->delimiter(',')
      ->check(flags::a_worker_count());
  app.add_option("--only", plan.only, "The workloads to run")
      ->delimiter(',')
      ->check(CLI::IsMember(scale::workload_names()));
  app.add_option("--repeats", plan.repeats, "By default 9, or 5 with --quick")->check(flags::number_between(1, 1000));
  CLI11_PARSE(app, argc, argv);

  try {
    scale::complete(plan, quick);
    scale::run(plan, folder);
  } catch (const std::exception& error) {
    fmt::print(stderr, "rouse-scale: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
