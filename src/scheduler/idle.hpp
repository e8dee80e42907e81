// Which cores are searching for tasks, and which are parked. Any thread may call any function, but only the thread that
// has a core reports that core's own transitions.
//
//   running --try_begin_search--> searching --end_search--> running
//   running or searching --begin_park--> parked --take_parked or cancel_park--> searching
//
// This class only keeps the books. `shared.hpp` says how they are used so that no wake-up is lost, which needs every
// access to the counts to be sequentially consistent.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/spin_lock.hpp>

namespace rouse::detail {

class Idle {
 public:
  /// Both counts are in one word, so that one operation moves a core from one count to the other.
  struct Counts {
    std::size_t searching() const noexcept { return word % one_parked; }
    std::size_t parked() const noexcept { return word / one_parked; }
    /// True if a task that is queued now must be followed by an unpark.
    bool needs_searcher() const noexcept { return searching() == 0 && parked() > 0; }

    std::uint32_t word;
  };

  explicit Idle(std::size_t cores) : cores_(cores) { parked_.reserve(cores); }

  Counts counts() const noexcept { return {counts_.load()}; }
  bool all_parked() const noexcept { return counts().parked() == cores_; }

  /// Returns false if half of the cores are searching already, since more would only get in each other's way.
  bool try_begin_search() noexcept {
    if (2 * counts().searching() >= cores_) return false;
    counts_.fetch_add(one_searching);
    return true;
  }

  /// A searching core calls this when it has found a task. Returns the counts after the change.
  Counts end_search() noexcept {
    const Counts before{counts_.fetch_sub(one_searching)};
    ROUSE_ASSERT(before.searching() > 0, "only a searching core ends a search");
    return {before.word - one_searching};
  }

  /// A core calls this before it parks. Returns the counts after the change.
  Counts begin_park(std::size_t core, bool was_searching, bool parks_in_driver) noexcept {
    const std::uint32_t change = one_parked - (was_searching ? one_searching : 0);
    const std::lock_guard guard(lock_);
    ROUSE_ASSERT(std::ranges::find(parked_, core) == parked_.end(), "a parked core does not park again");
    // The core in the driver is unparked last, so that it goes on waiting for events.
    parked_.insert(parks_in_driver ? parked_.begin() : parked_.end(), core);
    const Counts after{counts_.fetch_add(change) + change};
    ROUSE_ASSERT(after.parked() == parked_.size(), "the count of parked cores matches their list");
    return after;
  }

  /// Picks a parked core, which the caller must unpark, and counts it as searching from now on. Returns nothing if no
  /// core is parked, or if one is searching already.
  std::optional<std::size_t> take_parked() noexcept {
    const std::lock_guard guard(lock_);
    if (!counts().needs_searcher()) return std::nullopt;
    counts_.fetch_add(one_searching - one_parked);
    // The core that parked last has the warmest cache, and picking it lets the others stay parked.
    const std::size_t core = parked_.back();
    parked_.pop_back();
    return core;
  }

  /// Counts this particular core as searching. The core calls this when an event has ended its park, and any other
  /// caller must then unpark it. Returns false if the core is not parked, or if another caller has picked it already.
  bool cancel_park(std::size_t core) noexcept {
    const std::lock_guard guard(lock_);
    const auto place = std::ranges::find(parked_, core);
    if (place == parked_.end()) return false;
    parked_.erase(place);
    counts_.fetch_add(one_searching - one_parked);
    return true;
  }

 private:
  static constexpr std::uint32_t one_searching = 1;
  static constexpr std::uint32_t one_parked = 1U << 16;

  alignas(cache_line) Atomic<std::uint32_t> counts_{0};
  SpinLock lock_;  ///< Guards `parked_`, and every change to the count of parked cores.
  const std::size_t cores_;
  std::vector<std::size_t> parked_;
};

}  // namespace rouse::detail
