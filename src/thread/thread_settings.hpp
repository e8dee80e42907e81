// The settings that a new thread on Linux inherits from the thread that starts it. The library starts threads on
// demand, from whichever thread first needs one, so it gives each new thread its settings explicitly.
#pragma once

#include <sched.h>

#include <array>
#include <csignal>
#include <cstddef>

namespace rouse::detail {

class CpuSet {
 public:
  /// The CPUs that a thread may run on. 0 stands for the calling thread.
  static CpuSet of_thread(pid_t thread) noexcept;
  /// The CPUs of the main thread. On one of the library's threads, the set also has the CPUs that this thread was
  /// started with.
  static CpuSet of_process() noexcept;
  /// The CPUs of `ThreadSettings::of_caller`.
  static CpuSet of_caller() noexcept;

  std::size_t size() const noexcept;
  /// The set of this set's CPU with the given index, which wraps around. An empty set gives an empty set.
  CpuSet nth(std::size_t index) const noexcept;
  /// Restricts the calling thread to these CPUs.
  void apply() const noexcept;

 private:
  std::array<cpu_set_t, 8> mask_{};  ///< Room for 8,192 CPUs, the most that a kernel can be built for.
};

struct Priority {
  /// The priority that a thread passes on to the threads that it starts. 0 stands for the calling thread.
  static Priority of_thread(pid_t thread) noexcept;
  /// Gives the calling thread this priority. Without privileges, a thread can lower its priority but not raise it
  /// again.
  void apply() const noexcept;
  bool operator==(const Priority&) const = default;

  int policy = SCHED_OTHER;
  int real_time_priority = 0;
  int niceness = 0;
};

struct ThreadSettings {
  /// The settings for the threads of a runtime that the caller makes. On one of the library's threads, these are the
  /// settings that the thread was started with, even if users' code has changed them since.
  static ThreadSettings of_caller() noexcept;
  /// The settings for the threads that serve the whole process, which are the settings of the main thread.
  static ThreadSettings of_process();

  /// Applies the CPUs and the priority to the calling thread, and leaves the signal mask to the caller. The thread
  /// remembers this object as the settings that it was started with, so the object must outlive the thread's work.
  void adopt() const noexcept;
  /// Makes the calling thread forget the settings that it has adopted, at the end of its work or in the child of a
  /// `fork()`.
  static void forget() noexcept;

  CpuSet cpus;
  Priority priority;
  sigset_t blocked_signals{};
};

}  // namespace rouse::detail
