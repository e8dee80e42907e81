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
  std::uint64_t seed = 0;  ///< Of the first round. Each later one adds 1.
  std::vector<std::string> only;
  bool same_mix = false;
  double patience = 30;
};

/// In memory that the reporting process shares, so that it has the facts after a crash too.
struct Scoreboard {
  static constexpr std::size_t most_scenarios = 32;

  std::atomic<std::uint64_t> seed;
  std::atomic<std::uint32_t> mix;  ///< A bit for each scenario of the current round.
  std::atomic<std::uint64_t> rounds;
  std::atomic<std::uint64_t> tasks;
  std::array<std::atomic<std::uint64_t>, most_scenarios> runs;
  std::array<char, 256> failure;
};

void run_rounds(const Options& options, Scoreboard& scoreboard);

}  // namespace stress
