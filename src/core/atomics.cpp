#include <rouse/detail/core/atomics.hpp>

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <thread>

// The address of this function is null unless the program uses ThreadSanitizer.
extern "C" [[gnu::weak]] void __tsan_init();  // NOLINT(readability-identifier-naming)

namespace rouse::detail {
namespace {

using namespace std::chrono_literals;

/// The spin doubles in length with each attempt, to a few microseconds in all, which is longer than any critical
/// section.
constexpr unsigned spinning_attempts = 7;
/// After the spinning attempts, the other thread has probably lost its CPU, so the caller yields. Yielding does not
/// help a thread of lower priority to run, so from this attempt on the caller sleeps.
constexpr unsigned yielding_attempts = 24;
constexpr auto back_off_sleep = 50us;

}  // namespace

void spin(unsigned pauses) noexcept {
  for (; pauses > 0; --pauses) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#else
    asm volatile("");
#endif
  }
}

void back_off(unsigned attempt) noexcept {
  if (attempt < spinning_attempts) {
    spin(1U << attempt);
  } else if (attempt < yielding_attempts) {
    std::this_thread::yield();
  } else {
    std::this_thread::sleep_for(back_off_sleep);
  }
}

unsigned current_cpu() noexcept { return static_cast<unsigned>(sched_getcpu()); }

// The count is kept because the C library reads a file for it. A static's guard could be held across a fork().
unsigned possible_cpus() noexcept {
  static constinit std::atomic<unsigned> count = 0;
  if (count == 0) count = static_cast<unsigned>(std::max(sysconf(_SC_NPROCESSORS_CONF), 1L));
  return count;
}

// The function is not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] std::uint64_t& contended_locks() noexcept {
  [[gnu::tls_model("initial-exec")]] static constinit thread_local std::uint64_t count = 0;
  return count;
}

bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WakeTime deadline) noexcept {
  // ThreadSanitizer postpones a signal's handler until the system call returns. The kernel restarts a wait that has no
  // deadline, so the handler would not run.
  if (!deadline && __tsan_init != nullptr) deadline = std::chrono::steady_clock::time_point::max();
  timespec until{};
  if (deadline) {
    const std::chrono::nanoseconds since_boot = deadline->time_since_epoch();
    until = {.tv_sec = since_boot / 1s, .tv_nsec = (since_boot % 1s).count()};
  }
  // Only the bitset form of the wait takes an absolute time. That time is on CLOCK_MONOTONIC, as steady_clock is.
  return syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, deadline ? &until : nullptr, nullptr,
                 FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

void futex_wake(Atomic<std::uint32_t>& word) noexcept { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace rouse::detail
