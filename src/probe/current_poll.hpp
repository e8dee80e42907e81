// Which poll a worker is in, for other threads to read without slowing it.
//
// The worker counts a poll and then describes it. A reader reads the count, the description and the count again. Each
// store releases and each load acquires, so a reader that has seen any part of a later poll also sees its count.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <source_location>

#include <rouse/detail/core/atomics.hpp>

namespace rouse::detail {

class TaskHeader;

class CurrentPoll {
 public:
  struct Seen {
    std::uint64_t number;
    /// It may be gone by now. Null for a task that is in no registry, which the other two then describe.
    TaskHeader* listed;
    std::uint32_t serial;
    std::source_location spawned_at;
  };

  // The worker.

  void begin(TaskHeader& listed) noexcept {
    count();
    task_.store(std::bit_cast<std::uintptr_t>(&listed), std::memory_order_release);
  }

  void begin_unlisted(std::uint32_t serial, std::source_location spawned_at) noexcept {
    count();
    serial_.store(serial, std::memory_order_release);
    spawned_at_.store(std::bit_cast<std::uintptr_t>(spawned_at), std::memory_order_release);
    task_.store(unlisted, std::memory_order_release);
  }

  /// Comes before the task leaves its registry.
  void end() noexcept { task_.store(none, std::memory_order_release); }

  // Any thread.

  std::uint64_t polls() const noexcept { return polls_.load(std::memory_order_acquire); }

  /// Empty between polls, and if the poll ended meanwhile.
  std::optional<Seen> read() const noexcept {
    const std::uint64_t number = polls();
    const std::uintptr_t task = task_.load(std::memory_order_acquire);
    const Seen seen{number, task == unlisted ? nullptr : std::bit_cast<TaskHeader*>(task),
                    serial_.load(std::memory_order_acquire),
                    std::bit_cast<std::source_location>(spawned_at_.load(std::memory_order_acquire))};
    if (task == none || polls() != number) return std::nullopt;
    return seen;
  }

  bool is_in(const Seen& earlier) const noexcept {
    const std::optional<Seen> now = read();
    return now && now->number == earlier.number;
  }

 private:
  static constexpr std::uintptr_t none = 0;
  static constexpr std::uintptr_t unlisted = 1;

  // Relaxed: only the worker writes it.
  void count() noexcept { polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

  Atomic<std::uint64_t> polls_{0};
  Atomic<std::uintptr_t> task_{none};
  Atomic<std::uintptr_t> spawned_at_{0};
  Atomic<std::uint32_t> serial_{0};
};

}  // namespace rouse::detail
