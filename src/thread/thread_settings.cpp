#include "thread/thread_settings.hpp"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <thread>

#include "core/parse_number.hpp"
#include "thread/kernel_files.hpp"

namespace rouse::detail {
namespace {

/// The settings that the library started this thread with. The pointer is null on users' threads.
constinit thread_local const ThreadSettings* started_with = nullptr;

/// Removes from `blocked` the signals that the main thread does not block. Only /proc shows another thread's mask. The
/// main thread may have blocked more signals for an instant, as it does inside `pthread_create` or a handler, so this
/// function never adds a signal. A signal that the program blocks in all threads stays blocked.
void unblock_as_in_main_thread(sigset_t& blocked) {
  if (sigisemptyset(&blocked) == 1) return;
  constexpr std::string_view label = "\nSigBlk:\t";
  const std::string status = read_kernel_file("/proc/self/status");
  const std::size_t found = status.find(label);
  if (found == std::string::npos) return;
  std::string_view rest = std::string_view(status).substr(found + label.size());
  const auto bits = parse_number<std::uint64_t>(take_field(rest, '\n'), 16);
  for (int bit = 0; bits && bit < std::numeric_limits<std::uint64_t>::digits; ++bit) {
    if ((*bits >> bit) % 2 == 0) sigdelset(&blocked, bit + 1);
  }
}

}  // namespace

CpuSet CpuSet::of_thread(pid_t thread) noexcept {
  CpuSet cpus;
  sched_getaffinity(thread, sizeof cpus.mask_, cpus.mask_.data());
  return cpus;
}

CpuSet CpuSet::of_process() noexcept {
  CpuSet cpus = of_thread(getpid());
  // A main thread that pins itself after it has made a runtime must not pin the timer thread too.
  if (started_with) CPU_OR_S(sizeof cpus.mask_, cpus.mask_.data(), cpus.mask_.data(), started_with->cpus.mask_.data());
  return cpus;
}

CpuSet CpuSet::of_caller() noexcept { return started_with ? started_with->cpus : of_thread(0); }

// The set is empty if a sandbox has refused `sched_getaffinity`.
std::size_t CpuSet::size() const noexcept {
  const int count = CPU_COUNT_S(sizeof mask_, mask_.data());
  return count > 0 ? static_cast<std::size_t>(count) : std::max(std::thread::hardware_concurrency(), 1U);
}

CpuSet CpuSet::nth(std::size_t index) const noexcept {
  CpuSet one;
  index %= size();
  for (std::size_t cpu = 0; cpu < 8 * sizeof mask_; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask_, mask_.data()) && index-- == 0) CPU_SET_S(cpu, sizeof mask_, one.mask_.data());
  }
  return one;
}

// A thread that has once been given a mask no longer follows its cpuset when the cpuset grows, so a mask that equals
// the current mask is not set. If the cpuset has lost all of these CPUs, the call fails, and the thread keeps its mask.
void CpuSet::apply() const noexcept {
  const CpuSet own = of_thread(0);
  if (!CPU_EQUAL_S(sizeof mask_, mask_.data(), own.mask_.data())) sched_setaffinity(0, sizeof mask_, mask_.data());
}

Priority Priority::of_thread(pid_t thread) noexcept {
  sched_param parameters{};
  sched_getparam(thread, &parameters);
  const int flagged_policy = std::max(sched_getscheduler(thread), SCHED_OTHER);
  const int policy = flagged_policy & ~SCHED_RESET_ON_FORK;
  const int niceness = getpriority(PRIO_PROCESS, static_cast<id_t>(thread));
  if (policy == flagged_policy) return {policy, parameters.sched_priority, niceness};
  return {policy == SCHED_BATCH || policy == SCHED_IDLE ? policy : SCHED_OTHER, 0, std::max(niceness, 0)};
}

void Priority::apply() const noexcept {
  if (*this == of_thread(0)) return;
  setpriority(PRIO_PROCESS, 0, niceness);  // on Linux, this changes only the calling thread
  const sched_param parameters{.sched_priority = real_time_priority};
  pthread_setschedparam(pthread_self(), policy, &parameters);
}

ThreadSettings ThreadSettings::of_caller() noexcept {
  if (started_with) return *started_with;
  ThreadSettings settings{CpuSet::of_thread(0), Priority::of_thread(0)};
  pthread_sigmask(SIG_BLOCK, nullptr, &settings.blocked_signals);
  return settings;
}

ThreadSettings ThreadSettings::of_process() {
  ThreadSettings settings{CpuSet::of_process(), Priority::of_thread(getpid()), of_caller().blocked_signals};
  unblock_as_in_main_thread(settings.blocked_signals);
  return settings;
}

void ThreadSettings::adopt() const noexcept {
  started_with = this;
  cpus.apply();
  priority.apply();
}

void ThreadSettings::forget() noexcept { started_with = nullptr; }

}  // namespace rouse::detail
