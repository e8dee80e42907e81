// Everything that concurrent code takes from the machine. The Relacy models replace this one header, and so run the
// real code.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace rouse::detail {

template <class T>
using Atomic = std::atomic<T>;

/// A variable that is not atomic. The atomics around it must keep it free of races, and the models check that they do.
template <class T>
using Plain = T;

/// Variables that are this far apart share no cache line. Most AArch64 servers have lines of 64 bytes, but Apple's CPUs
/// have lines of 128.
#ifdef __aarch64__
inline constexpr std::size_t cache_line = 128;
#else
inline constexpr std::size_t cache_line = 64;
#endif
/// Prefetches that are this far apart skip no cache line.
inline constexpr std::size_t prefetch_step = 64;

inline void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

/// Burns some tens of nanoseconds for each pause, without touching memory.
void spin(unsigned pauses) noexcept;

/// Waits a little for another thread. As `attempt` grows, the caller spins for longer, then yields, and then sleeps.
void back_off(unsigned attempt) noexcept;

/// The CPU that the calling thread is on, or was on an instant ago.
unsigned current_cpu() noexcept;
/// How many CPUs the machine has, whether or not this process may use them all.
unsigned possible_cpus() noexcept;

/// How often the calling thread has found a `SpinLock` taken. Each look during one wait counts.
std::uint64_t& contended_locks() noexcept;

inline std::chrono::steady_clock::time_point steady_now() noexcept { return std::chrono::steady_clock::now(); }

/// When a sleeping thread wakes by itself. Empty stands for never.
using WakeTime = std::optional<std::chrono::steady_clock::time_point>;

/// Sleeps while `word` holds `expected`, and may return for no reason. Returns false if `deadline` has passed.
bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WakeTime deadline) noexcept;
void futex_wake(Atomic<std::uint32_t>& word) noexcept;

}  // namespace rouse::detail
