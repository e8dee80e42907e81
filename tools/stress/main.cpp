// rouse-stress. A child process runs the rounds, and the parent process reports the result, however the child ends.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/chaos.hpp"
#include "flags.hpp"
#include "rounds.hpp"
#include "scenario.hpp"
#include "usage.hpp"

namespace stress {
namespace {

/// A long run prints this many lines of progress. A short run prints one line a second.
constexpr double progress_lines = 20;
/// A shorter run is still warming up when it ends, so it says nothing about growth.
constexpr double least_seconds_to_level_off = 60;

struct Ending {
  int status = 0;
  double seconds = 0;
  std::vector<Usage> samples;  ///< One for each line of progress.
  std::string growth;          ///< What has not levelled off, if anything.

  bool has_passed() const { return status == 0 && growth.empty(); }
};

Ending follow(pid_t child, const Options& options, const Scoreboard& scoreboard) {
  const auto start = std::chrono::steady_clock::now();
  const double gap = std::max(options.seconds / progress_lines, 1.0);
  Ending ending;
  for (double next_line = gap; waitpid(child, &ending.status, WNOHANG) == 0; std::this_thread::sleep_for(20ms)) {
    ending.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    if (ending.seconds < next_line || next_line >= options.seconds) continue;
    next_line += gap;
    const Usage usage{scoreboard.resident_kilobytes, scoreboard.threads, scoreboard.descriptors};
    ending.samples.push_back(usage);
    fmt::print(stderr, "{:6} s {:9} rounds {:12} tasks {:8} kB resident {:4} threads {:4} descriptors\n",
               std::lround(ending.seconds), scoreboard.rounds.load(), scoreboard.tasks.load(), usage.resident_kilobytes,
               usage.threads, usage.descriptors);
  }
  if (ending.status == 0 && options.seconds >= least_seconds_to_level_off)
    ending.growth = describe_growth(ending.samples);
  return ending;
}

std::string cause_of_failure(int status, const Scoreboard& scoreboard) {
  if (scoreboard.failure.front() != '\0') return fmt::format("expected that {}", scoreboard.failure.data());
  if (WIFSIGNALED(status)) return fmt::format("it was ended by signal {}", WTERMSIG(status));
  return fmt::format("it exited with {}", WEXITSTATUS(status));
}

nlohmann::ordered_json summarise(const char* program, const Options& options, const Scoreboard& scoreboard,
                                 const Ending& ending) {
  nlohmann::ordered_json report{{"passed", ending.has_passed()},
                                {"seed", options.seed},
                                {"workers", options.workers},
                                {"seconds", ending.seconds},
                                {"rounds", scoreboard.rounds.load()},
                                {"tasks", scoreboard.tasks.load()},
                                {"resident_kilobytes", nlohmann::ordered_json::array()},
                                {"threads", nlohmann::ordered_json::array()},
                                {"descriptors", nlohmann::ordered_json::array()}};
  for (const Usage& usage : ending.samples) {
    report["resident_kilobytes"].push_back(usage.resident_kilobytes);
    report["threads"].push_back(usage.threads);
    report["descriptors"].push_back(usage.descriptors);
  }
  std::vector<std::string> mix;
  for (std::size_t index = 0; index < all_scenarios().size(); ++index) {
    report["runs"][all_scenarios()[index].name] = scoreboard.runs.at(index).load();
    if ((scoreboard.mix & (1ULL << index)) != 0) mix.emplace_back(all_scenarios()[index].name);
  }
  if (!ending.growth.empty()) {
    report["failure"] = {{"cause", ending.growth}};
    fmt::print("FAILED to level off: {}\nTo find the scenario, run each alone with --only.\n", ending.growth);
    return report;
  }
  if (ending.status == 0) {
    fmt::print("passed: {} rounds and {} tasks\n", scoreboard.rounds.load(), scoreboard.tasks.load());
    return report;
  }
  const std::string cause = cause_of_failure(ending.status, scoreboard);
  const std::string repeat =
      fmt::format("{} --seconds {} --workers {} --seed {} --same-mix{}{}", program, options.seconds, options.workers,
                  scoreboard.seed.load(), options.only.empty() ? "" : " --only ", fmt::join(options.only, ","));
  report["failure"] = {{"cause", cause}, {"mix", mix}, {"repeat", repeat}};
  fmt::print("FAILED in a mix of {}: {}\nTo repeat that mix: {}\n", fmt::join(mix, ", "), cause, repeat);
  return report;
}

int run(const char* program, const Options& options, const std::string& json_path) {
  std::ofstream json_file;
  if (!json_path.empty()) json_file.open(json_path);
  if (json_file.fail()) throw std::system_error(errno, std::system_category(), "--json " + json_path);
  void* shared = mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  auto& scoreboard = *new (shared) Scoreboard{};

  const bool has_chaos = rouse::detail::turn_chaos_on();
  fmt::print(stderr, "seed {}, {} worker(s), {} s, {} random delays\n", options.seed, options.workers, options.seconds,
             has_chaos ? "with" : "built without");
  // If whoever started us ignores SIGCHLD, the kernel would discard the child's status, and every run would pass.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::system_category(), "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run_rounds(options, scoreboard);
    return EXIT_SUCCESS;
  }
  const Ending ending = follow(child, options, scoreboard);
  nlohmann::ordered_json report = summarise(program, options, scoreboard, ending);
  report["random_delays"] = has_chaos;
  if (json_file.is_open() && !(json_file << report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) << '\n'
                                         << std::flush)) {
    throw std::system_error(errno, std::system_category(), "--json " + json_path);
  }
  return ending.has_passed() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace stress

int main(int argc, char** argv) {
  stress::Options options;
  options.workers = rouse::available_cpus();
  options.seed = rouse::random(1'000'000'000);
  std::string json_path;
  bool lists = false;
  std::vector<std::string> names;
  for (const stress::Scenario& scenario : stress::all_scenarios()) names.emplace_back(scenario.name);
  const CLI::Validator a_length = flags::number_between(0.001, 1e7);

  CLI::App app("Runs random mixes of scenarios on the real runtime. Each checks its own invariants.", "rouse-stress");
  app.add_option("--seconds", options.seconds, "How long to go on")->check(a_length)->capture_default_str();
  app.add_option("--workers", options.workers, "By default one for each CPU")->check(flags::a_worker_count());
  app.add_option("--seed", options.seed, "Picks the mixes; random by default")->check(flags::number_between(0, 1e18));
  app.add_option("--only", options.only, "Mix only these scenarios")->delimiter(',')->check(CLI::IsMember(names));
  app.add_flag("--same-mix", options.same_mix, "Repeat the first round's mix");
  app.add_option("--patience", options.patience, "The seconds after which a round counts as hung")
      ->check(a_length)
      ->capture_default_str();
  app.add_option("--json", json_path, "Write the result to this file");
  app.add_flag("--list", lists, "List the scenarios");
  CLI11_PARSE(app, argc, argv);

  if (lists) {
    for (const stress::Scenario& scenario : stress::all_scenarios())
      fmt::print("{:10} {}\n", scenario.name, scenario.checks);
    return EXIT_SUCCESS;
  }
  try {
    return stress::run(argv[0], options, json_path);
  } catch (const std::exception& error) {
    fmt::print(stderr, "rouse-stress: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
