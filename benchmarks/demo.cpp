// A million tasks that spawn, yield and sleep, on one worker and then on one worker for each CPU.
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "workloads/workloads.hpp"

namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t parents = 1'000;
constexpr std::uint64_t children = 999;
constexpr std::uint64_t tasks = parents * (children + 1);

rouse::Task<std::uint64_t> child(std::uint64_t) {
  co_await rouse::yield_now();
  co_await rouse::sleep(1ms);
  co_return 1;
}

rouse::Task<std::uint64_t> parent(std::uint64_t) {
  const std::uint64_t finished = co_await workloads::fan_out(children, child);
  co_return finished + 1;
}

bool show(std::size_t workers) {
  rouse::Runtime runtime({.workers = workers});
  fmt::print("{} tasks on {} worker{}\n", tasks, workers, workers == 1 ? "" : "s");

  const workloads::Measurement mixed = workloads::timed(runtime, tasks, workloads::fan_out(parents, parent));
  fmt::print("  tasks a second   {:.0f}, each spawned, yielding, sleeping 1 ms and awaited\n", 1e9 / mixed.figure);
  fmt::print("  steals          ");
  for (const rouse::WorkerMetrics& worker : runtime.metrics().workers) fmt::print(" {}", worker.steals);
  fmt::print(" (tasks, for each worker)\n");
  fmt::print("  timer lateness   {:.0f} µs (median of 1000 sleeps of 200 µs)\n",
             workloads::lateness(runtime, 1'000).figure / 1e3);
  return mixed.checksum == tasks;
}

bool show_memory(std::size_t workers) {
  rouse::Runtime runtime({.workers = workers});
  const workloads::Measurement asleep = workloads::sleepers(runtime, tasks);
  fmt::print("  bytes a task     {:.0f} (peak resident, with all of them asleep at once)\n", asleep.figure);
  return asleep.checksum == tasks;
}

/// The peak resident size is kept for the whole process and never falls, so each measurement gets a process of its own.
bool in_own_process(bool (*measure)(std::size_t), std::size_t workers) {
  const pid_t process = fork();
  if (process == 0) {
    const bool correct = measure(workers);
    std::fflush(stdout);
    std::_Exit(correct ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = 0;
  return process > 0 && waitpid(process, &status, 0) == process && status == 0;
}

}  // namespace

int main() {
  std::vector<std::size_t> worker_counts{1};
  if (rouse::available_cpus() > 1) worker_counts.push_back(rouse::available_cpus());
  for (const std::size_t workers : worker_counts) {
    if (!in_own_process(show, workers) || !in_own_process(show_memory, workers)) {
      fmt::print(stderr, "The run on {} worker(s) did not finish all of its tasks.\n", workers);
      return EXIT_FAILURE;
    }
  }
}
