#include <rouse/sim/explore.hpp>

#include <cstdio>
#include <cstdlib>
#include <new>
#include <string_view>

#include <rouse/detail/thread/thread_context.hpp>

#include "core/parse_number.hpp"
#include "sim/record/report.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace detail {
namespace {

std::optional<std::uint64_t> seed_to_replay() {
  const char* variable = std::getenv("ROUSE_SEED");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view text = variable ? variable : "";
  if (text.empty()) return std::nullopt;
  if (const auto seed = parse_number<std::uint64_t>(text)) return seed;
  throw std::invalid_argument("ROUSE_SEED must be a whole number from 0, not '" + std::string(text) + "'");
}

/// A run that was short of memory differs from any other, through no fault of the test's.
bool is_out_of_memory(const std::exception_ptr& exception) noexcept {
  try {
    if (exception) std::rethrow_exception(exception);
  } catch (const std::bad_alloc&) {
    return true;
  } catch (...) {
    return false;
  }
  return false;
}

/// Shows the end of the timeline, and saves all of it if the environment asks for that. The command comes last, on a
/// line of its own, where it is easy to copy.
std::string end_of_report(const Timeline& timeline, std::uint64_t seed) {
  std::string text = "\n\n" + to_string(excerpt_of(timeline));
  if (wants_timeline_saved()) {
    text += save_timeline(timeline, true) + '\n';
  } else if (!timeline.events.empty()) {
    text += "With ROUSE_TIMELINE=PATH, the replay writes the timeline to PATH.txt, and as a trace to PATH.json.\n";
  }
  return text + "To replay:\n" + replay_command(seed);
}

class Explorer {
 public:
  Explorer(const std::function<Task<>()>& test, const ExploreOptions& options, std::source_location place)
      : test_(test), options_(options), place_(place) {}

  /// Runs the seed once to count the points at which the test could be cancelled. With `cancel_at_each_wait`, runs the
  /// seed again for each point.
  void try_seed(std::uint64_t seed) {
    if (options_.print_seeds) std::fprintf(stderr, "rouse: seed %s\n", std::to_string(seed).c_str());
    CancelPlan marked;
    CancelPlan whole;
    run(seed, marked, whole);
    const CancelPlan counted = marked.has_marked_future ? marked : whole;
    for (std::uint64_t point = 1; options_.cancel_at_each_wait && point <= counted.points; ++point) {
      marked = {.chosen = counted.has_marked_future ? point : 0};
      whole = {.chosen = counted.has_marked_future ? 0 : point};
      run(seed, marked, whole);
    }
    ++explored.seeds;
  }

  Explored explored;

 private:
  /// A run that has ended.
  struct Outcome {
    bool has_failed() const noexcept { return exception || failed_a_check; }

    std::shared_ptr<Simulation> simulation;
    std::exception_ptr exception;
    bool failed_a_check = false;
  };

  /// `marked` is the plan for the futures that `under_test` marks, and `whole` is the plan for the whole test.
  void run(std::uint64_t seed, CancelPlan& marked, CancelPlan& whole) {
    const std::uint64_t point = marked.chosen + whole.chosen;
    CancelPlan marked_again = marked;
    CancelPlan whole_again = whole;
    const Outcome first = run_once(seed, marked, whole);
    if (options_.check_determinism && !is_out_of_memory(first.exception)) {
      const Outcome second = run_once(seed, marked_again, whole_again);
      if (is_out_of_memory(second.exception)) fail(second, point);
      auto difference = first_difference(*first.simulation->recorder.steps, *second.simulation->recorder.steps);
      if (!difference && first.has_failed() != second.has_failed())
        difference = "The two runs take the same steps, but only one of them fails.";
      if (difference) fail(second.has_failed() && !first.has_failed() ? second : first, point, *difference);
    }
    if (first.has_failed()) fail(first, point);
  }

  Outcome run_once(std::uint64_t seed, CancelPlan& marked, CancelPlan& whole) {
    Outcome outcome;
    {
      SimulationRun run(seed, options_.simulation, &marked);
      outcome.simulation = run.simulation();
      if (options_.check_determinism) outcome.simulation->recorder.steps.emplace();
      try {
        static_cast<void>(run.run(UnderTest<Task<>, false>(&whole, test_()), place_));
      } catch (...) {
        outcome.exception = std::current_exception();
      }
    }
    ++explored.runs;
    explored.steps += outcome.simulation->steps();
    outcome.failed_a_check = !outcome.exception && options_.has_failed && options_.has_failed();
    return outcome;
  }

  /// `point` is where the run was cancelled, or 0. `difference` is empty unless the check for determinism has failed.
  [[noreturn]] static void fail(const Outcome& outcome, std::uint64_t point, const std::string& difference = {}) {
    const Simulation& simulation = *outcome.simulation;
    std::string text = "seed " + std::to_string(simulation.seed);
    text += difference.empty() ? " fails" : " is not deterministic";
    const SimHost* host = simulation.recorder.host_that_threw(outcome.exception);
    if (host && difference.empty()) text += " on the host " + host->name;
    if (point != 0) text += ", cancelled at its wait number " + std::to_string((point + 1) / 2);
    text += ". Replay it with ROUSE_SEED=" + std::to_string(simulation.seed) + '.';
    if (!difference.empty()) {
      text += '\n' + difference + "\nLook for a real clock, an unseeded random number, or state that outlives a run.";
    }
    if (outcome.failed_a_check) text += "\nhas_failed() says so";

    Timeline timeline = simulation.recorder.timeline();
    const std::string ending = end_of_report(timeline, simulation.seed);
    try {
      if (outcome.exception) std::rethrow_exception(outcome.exception);
    } catch (const std::exception& error) {
      text.append("\n").append(error.what());
    } catch (...) {
      std::fprintf(stderr, "rouse: %s%s\n", text.c_str(), ending.c_str());
      throw;
    }
    throw SeedFailed(text + ending, simulation.seed, outcome.exception, std::move(timeline));
  }

  const std::function<Task<>()>& test_;
  const ExploreOptions& options_;
  std::source_location place_;
};

}  // namespace

CancelPlan* plan_for_marked_future() noexcept {
  CancelPlan* plan = thread_context().services.simulation ? thread_context().services.simulation->plan : nullptr;
  if (plan) plan->has_marked_future = true;
  return plan;
}

Explored explore(const std::function<Task<>()>& test, const ExploreOptions& options, std::source_location place) {
  if (options.seeds == 0) throw std::invalid_argument("explore was given 0 seeds, so it would pass without a test");
  Explorer explorer(test, options, place);
  if (const std::optional<std::uint64_t> seed = seed_to_replay()) {
    explorer.try_seed(*seed);
  } else {
    for (std::uint64_t tried = 0; tried < options.seeds; ++tried) explorer.try_seed(options.first_seed + tried);
  }
  return explorer.explored;
}

}  // namespace detail

SeedFailed::SeedFailed(const std::string& text, std::uint64_t seed, std::exception_ptr cause, Timeline timeline)
    : runtime_error(text),
      seed_(seed),
      cause_(std::move(cause)),  // NOLINT(bugprone-throw-keyword-missing)
      timeline_(std::make_shared<const Timeline>(std::move(timeline))) {}

std::string SeedFailed::replay_command() const { return detail::replay_command(seed_); }

}  // namespace rouse
