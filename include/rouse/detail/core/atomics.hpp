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

/// A variable that is not atomic, and that the atomics around it must keep free of races. The models check that.
template <class T>
using Plain = T;

inline constexpr std::size_t cache_line = 64;

inline void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

/// Burns some tens of nanoseconds for each pause, without touching memory.
void spin(unsigned pauses) noexcept;

/// Waits a little for another thread, and longer as `attempt` grows: it spins, then yields, then sleeps.
void back_off(unsigned attempt) noexcept;

using WakeTime = std::optional<std::chrono::steady_clock::time_point>;

/// Sleeps while `word` holds `expected`, and may return for no reason. False once `deadline` has passed.
bool futex_wait(Atomic<std::uint32_t>& word, std::uint32_t expected, WakeTime deadline) noexcept;
void futex_wake(Atomic<std::uint32_t>& word) noexcept;

}  // namespace rouse::detail
