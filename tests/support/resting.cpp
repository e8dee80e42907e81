#include "support/resting.hpp"

#include <chrono>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

namespace rouse::test {
namespace {

struct Activity {
  int threads = 0;
  int asleep = 0;
  std::string context_switches;

  bool operator==(const Activity&) const = default;
};

Activity read_activity(std::string_view prefix) {
  Activity activity;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::ifstream status(thread.path() / "status");
    std::string line;
    if (!std::getline(status, line) || !line.starts_with("Name:\t" + std::string(prefix))) continue;
    ++activity.threads;
    while (std::getline(status, line)) {
      if (line.starts_with("State:\tS")) ++activity.asleep;
      if (line.find("ctxt_switches") != std::string::npos) activity.context_switches += line;
    }
  }
  return activity;
}

}  // namespace

std::ptrdiff_t count_threads() { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")); }

int block_until_threads_rest(std::string_view prefix) {
  for (;;) {
    const Activity before = read_activity(prefix);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    if (before.asleep == before.threads && read_activity(prefix) == before) return before.threads;
  }
}

}  // namespace rouse::test
