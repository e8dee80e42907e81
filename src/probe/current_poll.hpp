// Which poll a core is in. The thread that has the core writes this, and any thread reads it without slowing the core.
//
// The core counts a poll and then describes it. A reader reads the count, the description and the count again. Each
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
  struct Snapshot {
    std::uint64_t number;  ///< How many polls the core had begun.
    /// This task may be gone by now. It is null for an unregistered task, which the next two fields then describe.
    TaskHeader* registered_task;
    std::uint32_t serial;
    std::source_location spawned_at;
    const TaskHeader* unregistered_task;  ///< Nothing keeps this task alive, so the pointer may only be compared.
  };

  // For the thread that has the core.

  void begin(TaskHeader& registered_task) noexcept {
    count();
    task_.store(std::bit_cast<std::uintptr_t>(&registered_task), std::memory_order_release);
  }

  void begin_unregistered(const TaskHeader* task, std::uint32_t serial, std::source_location spawned_at) noexcept {
    count();
    serial_.store(serial, std::memory_order_release);
    spawned_at_.store(std::bit_cast<std::uintptr_t>(spawned_at), std::memory_order_release);
    task_.store(std::bit_cast<std::uintptr_t>(task) + unregistered, std::memory_order_release);
  }

  /// The core calls this before the task leaves its registry.
  void end() noexcept { task_.store(none, std::memory_order_release); }

  // For any thread.

  std::uint64_t polls() const noexcept { return polls_.load(std::memory_order_acquire); }

  /// Returns nothing if the core is between polls, or if the poll ended during the call.
  std::optional<Snapshot> read() const noexcept {
    const std::uint64_t number = polls();
    const std::uintptr_t task = task_.load(std::memory_order_acquire);
    auto* const header = std::bit_cast<TaskHeader*>(task & ~unregistered);
    const bool is_registered = (task & unregistered) == 0;
    const Snapshot snapshot{number, is_registered ? header : nullptr, serial_.load(std::memory_order_acquire),
                            std::bit_cast<std::source_location>(spawned_at_.load(std::memory_order_acquire)),
                            is_registered ? nullptr : header};
    if (task == none || polls() != number) return std::nullopt;
    return snapshot;
  }

  bool is_in(const Snapshot& earlier) const noexcept {
    const std::optional<Snapshot> now = read();
    return now && now->number == earlier.number;
  }

 private:
  static constexpr std::uintptr_t none = 0;
  static constexpr std::uintptr_t unregistered = 1;  ///< A flag in the lowest bit of the task's address.

  // The load is relaxed, since only this thread writes the count.
  void count() noexcept { polls_.store(polls_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

  Atomic<std::uint64_t> polls_{0};
  Atomic<std::uintptr_t> task_{none};
  Atomic<std::uintptr_t> spawned_at_{0};
  Atomic<std::uint32_t> serial_{0};
};

}  // namespace rouse::detail
