#include "usage.hpp"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>

namespace stress {
namespace {

/// A figure has levelled off if it has grown by no more than this share, plus a slack of its own.
constexpr double most_growth = 0.1;
[[maybe_unused]] constexpr long slack_kilobytes = 8192;
/// A thread that has just been joined may still be listed, and the process's own threads start on first use.
constexpr long slack_threads = 3;

long entries_of(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

long median_of_quarter(const std::vector<Usage>& samples, std::size_t quarter, long Usage::* figure) {
  std::vector<long> values;
  for (std::size_t i = samples.size() * quarter / 4; i < samples.size() * (quarter + 1) / 4; ++i)
    values.push_back(samples[i].*figure);
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

/// The first quarter of the run is left out, as a warm-up.
std::string growth_of(const std::vector<Usage>& samples, long Usage::* figure, long slack, const char* unit) {
  const long early = median_of_quarter(samples, 1, figure);
  const long late = median_of_quarter(samples, 3, figure);
  if (late <= early + std::lround(most_growth * static_cast<double>(early)) + slack) return {};
  return fmt::format("it grew from {} to {} {}", early, late, unit);
}

}  // namespace

Usage own_usage() {
#if defined(__GLIBC__) && !defined(WITH_SANITIZER)
  // With many threads, the free memory in glibc's arenas creeps up for minutes, and would pass for a leak.
  malloc_trim(0);
#endif
  long pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {pages * (getpagesize() / 1024), entries_of("/proc/self/task"), entries_of("/proc/self/fd")};
}

std::string describe_growth(const std::vector<Usage>& samples) {
  std::string growth = growth_of(samples, &Usage::threads, slack_threads, "threads");
  // A sanitizer keeps freed memory, and a record of each thread that has ever run. It has its own check for leaks.
#ifndef WITH_SANITIZER
  if (growth.empty()) growth = growth_of(samples, &Usage::resident_kilobytes, slack_kilobytes, "kB");
#endif
  return growth;
}

}  // namespace stress
