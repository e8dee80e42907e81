// Any thread may call any function. The flags are only hints, so all accesses are relaxed.
#pragma once

#include <atomic>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

/// Whether the program has been making long polls. To move work from behind a long poll at once takes a thread that is
/// woken beforehand, which is wasted on a quick poll. So the runtime pays for that only while it expects long polls: at
/// its start, and for a while after each of them.
class alignas(cache_line) LongPolls {
 public:
  bool are_expected() const noexcept { return are_expected_.load(std::memory_order_relaxed); }

  /// A core calls this after a long poll.
  void report() noexcept {
    set(is_reported_, true);
    set(are_expected_, true);
  }

  // For the monitor, which decides when long polls are no longer expected.

  bool take_report() noexcept {
    const bool was_reported = is_reported_.load(std::memory_order_relaxed);
    set(is_reported_, false);
    return was_reported;
  }
  void expect(bool are_expected) noexcept { set(are_expected_, are_expected); }

 private:
  /// All cores read the flags at each tick, so a flag is written only when it changes.
  static void set(std::atomic<bool>& flag, bool value) noexcept {
    if (flag.load(std::memory_order_relaxed) != value) flag.store(value, std::memory_order_relaxed);
  }

  std::atomic<bool> is_reported_ = false;
  std::atomic<bool> are_expected_ = true;
};

}  // namespace rouse::detail
