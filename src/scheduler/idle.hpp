// Which workers search for tasks and which sleep.
//
// No wake-up is lost, because of two pairs of "write, full fence, read":
//   Whoever queues a task then reads the counts, and wakes a sleeper unless somebody searches.
//   Whoever lowers the count of searchers to zero, or goes to sleep while it is zero, then looks at every queue, and
//   wakes a sleeper (perhaps itself) if one holds a task.
// One of the two reads sees the other side's write. So a queued task always has a searcher, or no worker sleeps.
// A woken worker counts as a searcher from that moment, so a burst of tasks wakes workers one after another.
//
// One sleeper may sleep in the driver. It is woken last, and gets up by itself, as a searcher, when events come.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include <rouse/detail/core/atomics.hpp>
#include <rouse/detail/core/spin_lock.hpp>

#include "core/chaos.hpp"
#include "core/parker.hpp"
#include "scheduler/driver.hpp"

namespace rouse::detail {

class Parking {
 public:
  explicit Parking(std::size_t workers) : workers_(workers), beds_(workers) { sleepers_.reserve(workers); }

  /// Call this after queueing a task.
  void notify() noexcept {
    full_fence();
    notify_without_fence();
  }

  /// Enough if the task was queued by a sequentially consistent operation. Otherwise it can miss a worker that is just
  /// falling asleep, so it suits only a worker that will get to the task itself.
  void notify_without_fence() noexcept {
    racy_point();
    if (Counts{counts_.load()}.needs_searcher()) [[unlikely]]
      wake_one();
  }

  /// False if half of the workers search already: more would only get in each other's way.
  bool begin_search() noexcept {
    if (2 * Counts{counts_.load()}.searchers() >= workers_) return false;
    counts_.fetch_add(one_searcher);
    return true;
  }

  /// For a searcher that has found a task.
  template <class HasWork>
  void end_search(HasWork has_work) noexcept {
    racy_point();
    hand_over_search(Counts{counts_.fetch_sub(one_searcher) - one_searcher}, has_work);
  }

  /// Joins the sleepers; `sleep` must follow. True if every worker is now one of them. `driver` is from the seat.
  template <class HasWork>
  bool lie_down(std::size_t worker, bool searching, HasWork has_work, const Driver* driver) noexcept {
    racy_point();
    const std::uint32_t change = one_sleeper - (searching ? one_searcher : 0);
    std::unique_lock guard(lock_);
    sleepers_.insert(driver ? sleepers_.begin() : sleepers_.end(), worker);
    const Counts counts{counts_.fetch_add(change) + change};
    guard.unlock();
    hand_over_search(counts, has_work);
    return counts.sleepers() == workers_;
  }

  /// Returns as a searcher, or false if it is time to stop.
  bool sleep(std::size_t worker, Driver* driver) noexcept {
    if (stopping_.load()) return false;
    racy_point();
    Parker& parker = beds_[worker].parker;
    const bool is_up = driver != nullptr && (parker.park_in([driver] { driver->collect(true); }) || get_up(worker));
    if (!is_up) parker.park();
    return !stopping_.load();
  }

  bool all_asleep() const noexcept { return Counts{counts_.load()}.sleepers() == workers_; }

  /// Only once no task is left, or none is to run again.
  void stop() noexcept {
    stopping_.store(true);
    for (Bed& bed : beds_) unpark(bed);
  }

  DriverSeat seat;

 private:
  static constexpr std::uint32_t one_searcher = 1;
  static constexpr std::uint32_t one_sleeper = 1U << 16;

  struct Counts {
    std::size_t searchers() const noexcept { return word % one_sleeper; }
    std::size_t sleepers() const noexcept { return word / one_sleeper; }
    bool needs_searcher() const noexcept { return searchers() == 0 && sleepers() > 0; }
    std::uint32_t word;
  };

  struct alignas(cache_line) Bed {
    Parker parker;
  };

  template <class HasWork>
  void hand_over_search(Counts counts, HasWork has_work) noexcept {
    if (!counts.needs_searcher()) return;
    racy_point();
    full_fence();
    if (has_work()) wake_one();
  }

  [[gnu::noinline]] void wake_one() noexcept {
    std::unique_lock guard(lock_);
    if (!Counts{counts_.load()}.needs_searcher()) return;
    counts_.fetch_add(one_searcher - one_sleeper);
    // The last to lie down has the warmest cache, and lets the others sleep on.
    const std::size_t worker = sleepers_.back();
    sleepers_.pop_back();
    guard.unlock();
    racy_point();
    unpark(beds_[worker]);
  }

  void unpark(Bed& bed) const noexcept {
    if (bed.parker.unpark()) seat.driver()->interrupt();
  }

  /// False if somebody has chosen to wake it, and the unpark is on its way.
  bool get_up(std::size_t worker) noexcept {
    const std::lock_guard guard(lock_);
    const auto place = std::ranges::find(sleepers_, worker);
    if (place == sleepers_.end()) return false;
    sleepers_.erase(place);
    counts_.fetch_add(one_searcher - one_sleeper);
    return true;
  }

  alignas(cache_line) const std::size_t workers_;
  std::vector<Bed> beds_;
  Atomic<bool> stopping_{false};
  alignas(cache_line) Atomic<std::uint32_t> counts_{0};
  SpinLock lock_;  ///< Guards `sleepers_`, and changes to their count.
  std::vector<std::size_t> sleepers_;
};

}  // namespace rouse::detail
