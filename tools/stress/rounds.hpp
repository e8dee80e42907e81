// The process that is stressed. It runs rounds, each of a random mix of scenarios on a fresh runtime.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace stress {

struct Options {
  double seconds = 10;
  std::size_t workers = 0;
  std::uint64_t seed = 0;  ///< The first round's seed. Each later round adds 1.
  std::vector<std::string> only;
  bool same_mix = false;
  double patience = 30;
};

/// The progress of the rounds. The child process writes it, in memory that it shares with the parent, so that the
/// parent can report even after a crash.
struct Scoreboard {
  static constexpr std::size_t most_scenarios = 64;

  std::atomic<std::uint64_t> seed;
  std::atomic<std::uint64_t> mix;  ///< A bit for each scenario of the current round.
  std::atomic<std::uint64_t> rounds;
  std::atomic<std::uint64_t> tasks;
  std::array<std::atomic<std::uint64_t>, most_scenarios> runs;
  // The child takes these figures between two rounds, when no runtime is alive.
  std::atomic<long> resident_kilobytes;
  std::atomic<long> threads;
  std::atomic<long> descriptors;
  std::array<char, 256> failure;
};

void run_rounds(const Options& options, Scoreboard& scoreboard);

}  // namespace stress
