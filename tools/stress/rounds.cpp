#include "rounds.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <mutex>

#include "scenario.hpp"
#include "usage.hpp"

namespace stress {
namespace {

constexpr int most_in_a_mix = 4;

Scoreboard* shared_scoreboard = nullptr;

/// The parent does the printing, so this process can give its standard streams to the scenario that tests them.
void pipe_output_to_input() {
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0 && dup2(ends[0], STDIN_FILENO) >= 0 && dup2(ends[1], STDOUT_FILENO) >= 0,
          "the standard streams can be replaced");
}

std::uint64_t choose_mix(const Options& options, Random& random) {
  std::vector<std::size_t> allowed;
  for (std::size_t index = 0; index < all_scenarios().size(); ++index) {
    if (options.only.empty() || std::ranges::count(options.only, all_scenarios()[index].name) > 0)
      allowed.push_back(index);
  }
  std::uint64_t mix = 0;
  for (int left = random.below(most_in_a_mix); left >= 0; --left) {
    mix |= 1ULL << allowed[random.below(static_cast<int>(allowed.size()))];
  }
  return mix;
}

void run_mix(rouse::Runtime& runtime, std::uint64_t mix, Random random) {
  Tally tally;
  std::vector<std::future<void>> running;
  for (std::size_t index = 0; index < all_scenarios().size(); ++index) {
    if ((mix & (1ULL << index)) == 0) continue;
    running.push_back(
        std::async(std::launch::async, all_scenarios()[index].run, ScenarioArgs{runtime, tally, random.fork()}));
    ++shared_scoreboard->runs.at(index);
  }
  try {
    for (std::future<void>& scenario : running) scenario.get();
  } catch (const std::exception& error) {
    fail(std::string("no scenario throws, but one threw: ") + error.what());
  }
  runtime.run();

  const rouse::Metrics left = runtime.metrics();
  require(tally.is_empty(), "every task and message is destroyed");
  require(left.tasks_alive == 0 && left.timers == 0 && left.sockets == 0, "no task, timer or socket is left");
  require(left.blocked_in_place == 0, "no thread is left blocked in place");
  require(left.files.ring_calls_running + left.files.ring_calls_queued == 0, "no call is left on a ring");
  for (const rouse::GroupMetrics& group : left.groups) require(group.queue_depth == 0, "no group has a task left");
  shared_scoreboard->tasks += left.tasks_spawned;
}

void run_round(const Options& options, std::uint64_t seed) {
  Random random(seed);
  shared_scoreboard->seed = seed;
  const std::uint64_t mix = shared_scoreboard->mix = choose_mix(options, random);
  const std::chrono::duration<double> patience(options.patience);

  // The round runs on a thread of its own, so that this thread can also detect a runtime that never stops.
  std::mutex mutex;
  const rouse::Runtime* running = nullptr;
  std::future<void> round = std::async(std::launch::async, [&] {
    rouse::Runtime runtime({.workers = options.workers,
                            .on_unhandled_exception = fail_for_unhandled,
                            .histograms = random.one_in(4),
                            .trace_events = 255});
    const auto show = [&](const rouse::Runtime* shown) {
      const std::lock_guard guard(mutex);
      running = shown;
    };
    show(&runtime);
    run_mix(runtime, mix, random.fork());
    show(nullptr);
  });
  if (round.wait_for(patience) == std::future_status::ready) return round.get();

  const std::lock_guard guard(mutex);
  std::future<std::string> dump = std::async(std::launch::async, [&] {
    return running ? rouse::to_string(running->dump()) : "The runtime does not start, or does not stop.\n";
  });
  if (dump.wait_for(patience) == std::future_status::ready) std::fputs(dump.get().c_str(), stderr);
  fail("the round ends, but it hangs");
}

}  // namespace

void fail(std::string_view claim) {
  static std::mutex only_the_first;
  only_the_first.lock();
  claim.copy(shared_scoreboard->failure.data(), shared_scoreboard->failure.size() - 1);
  std::_Exit(EXIT_FAILURE);
}

void run_rounds(const Options& options, Scoreboard& scoreboard) {
  shared_scoreboard = &scoreboard;
  pipe_output_to_input();
#ifdef WITH_ASIO
  make_a_websocket();
#endif
  const long descriptors = own_usage().descriptors;
  const auto end = rouse::Clock::now() + std::chrono::duration<double>(options.seconds);
  do {
    run_round(options, options.seed + (options.same_mix ? 0 : scoreboard.rounds.load()));
    const Usage usage = own_usage();
    require(usage.descriptors == descriptors, "no descriptor is left open");
    require(waitpid(-1, nullptr, WNOHANG) < 0, "no child process is left");
    scoreboard.resident_kilobytes = usage.resident_kilobytes;
    scoreboard.threads = usage.threads;
    scoreboard.descriptors = usage.descriptors;
    ++scoreboard.rounds;
  } while (rouse::Clock::now() < end);
}

}  // namespace stress
