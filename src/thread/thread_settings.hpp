// What Linux has a new thread inherit from the one that starts it. The library starts threads on demand, from whichever
// thread needs one first, so it gives each its settings explicitly.
#pragma once

#include <sched.h>

#include <array>
#include <csignal>
#include <cstddef>

namespace rouse::detail {

class CpuSet {
 public:
  /// Those of a thread, where 0 is the calling one.
  static CpuSet of_thread(pid_t thread) noexcept;
  /// Those of the main thread, and on a thread of the library also those that it was started with.
  static CpuSet of_process() noexcept;
  /// Those of `ThreadSettings::of_caller`.
  static CpuSet of_caller() noexcept;

  std::size_t size() const noexcept;
  void apply() const noexcept;

 private:
  std::array<cpu_set_t, 8> mask_{};  ///< 8,192 CPUs, the most that a kernel can be built for.
};

struct Priority {
  /// What a thread's children get, where 0 is the calling one.
  static Priority of_thread(pid_t thread) noexcept;
  /// Without privileges, a thread can lower its priority but not raise it again.
  void apply() const noexcept;
  bool operator==(const Priority&) const = default;

  int policy = SCHED_OTHER;
  int real_time_priority = 0;
  int niceness = 0;
};

struct ThreadSettings {
  /// For the threads of a runtime that the caller makes. On a thread of the library these are the settings that it was
  /// started with, whatever users' code has made of them since.
  static ThreadSettings of_caller() noexcept;
  /// For the threads that serve the whole process: those of its main thread.
  static ThreadSettings of_process();

  /// Makes these the settings that this thread was started with, so they must outlive its work. It sets the CPUs and
  /// the priority, and leaves the signals to the caller.
  void adopt() const noexcept;
  /// For the end of that work, and for the child of a `fork()`.
  static void forget() noexcept;

  CpuSet cpus;
  Priority priority;
  sigset_t blocked_signals{};
};

}  // namespace rouse::detail
