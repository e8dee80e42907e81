#include <rouse/sim/explore.hpp>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <rouse/detail/thread/thread_context.hpp>

#include "core/parse_number.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

std::optional<std::uint64_t> seed_to_replay() {
  const char* variable = std::getenv("ROUSE_SEED");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view text = variable ? variable : "";
  if (text.empty()) return std::nullopt;
  if (const auto seed = parse_number<std::uint64_t>(text)) return seed;
  throw std::invalid_argument("ROUSE_SEED must be a whole number from 0, not '" + std::string(text) + "'");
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
  /// `marked` is the plan for the futures that `under_test` marks, and `whole` is the plan for the whole test.
  void run(std::uint64_t seed, CancelPlan& marked, CancelPlan& whole) {
    const auto failure = [&](const std::string& cause) {
      const std::uint64_t point = marked.chosen + whole.chosen;
      const std::string when = point == 0 ? "" : ", cancelled at its wait number " + std::to_string((point + 1) / 2);
      return "seed " + std::to_string(seed) + " fails" + when + ". Replay it with ROUSE_SEED=" + std::to_string(seed) +
             ".\n" + cause;
    };
    {
      SimulationRun simulation(seed, options_.simulation, &marked);
      try {
        static_cast<void>(simulation.run(UnderTest<Task<>, false>(&whole, test_()), place_));
      } catch (const std::exception& error) {
        throw SeedFailed(failure(error.what()), seed, std::current_exception());
      } catch (...) {
        std::fprintf(stderr, "rouse: %s", failure("").c_str());
        throw;
      }
      ++explored.runs;
      explored.steps += simulation.steps();
    }
    if (options_.has_failed && options_.has_failed()) throw SeedFailed(failure("has_failed() says so"), seed, nullptr);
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

}  // namespace rouse::detail
