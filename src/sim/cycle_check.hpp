#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <rouse/time/clock.hpp>

#include "sim/task.hpp"

namespace rouse::detail {

/// Looks for a deadlock among some tasks while others go on. Another task may yet cancel a member of the cycle, so the
/// cycle gets `steps_of_grace`, unless the root waits for it or its process is stopped.
///
/// A search inspects every task, so it spends credit that the steps earn, and a run stays linear in its steps. While a
/// task waits for a lock, there is a search after each step that has credit. A small test therefore sees a cycle in the
/// very step that closes it, and a large one about as many steps later as it has tasks. A cycle without a lock is rare,
/// and is looked for much less often.
class CycleCheck {
 public:
  /// The simulated time at which a cycle formed, if there is one to report.
  using Found = std::optional<Clock::duration>;

  /// Call this after each poll. A task that has ended waits for nothing.
  void note_poll(SimTask& task, bool waits_for_lock, Clock::duration now) noexcept {
    if (std::exchange(task.waits_for_lock, waits_for_lock)) --lock_waiters_;
    if (waits_for_lock) ++lock_waiters_;
    task.polled_at = now;
  }

  /// Call this after each step. Returns true if `find_overdue` should follow.
  bool wants_search() noexcept {
    ++steps_;
    credit_ = std::min(credit_ + 1, most_credit);
    return lock_waiters_ > 0 ? credit_ > 0 : steps_ - last_search_ >= rare_search_gap * last_cost_;
  }

  /// Finds a cycle that `root` waits for, or whose grace is over.
  Found find_overdue(std::span<SimTask* const> tasks, const TaskHeader& root);
  /// Finds a cycle among tasks that are about to be cancelled. The caller may be in the middle of a poll.
  Found find_any(std::span<SimTask* const> tasks) { return search(tasks, nullptr, 0).found; }

 private:
  static constexpr std::int64_t steps_of_grace = 10'000;

  // The unit of these is one task, frame or branch that is inspected, which takes less time than a step does.

  /// Enough for a search after each step of a typical unit test.
  static constexpr std::int64_t most_credit = 2000;
  /// What a search costs beside its tasks.
  static constexpr std::int64_t least_cost = 16;
  /// While no task waits for a lock, searches take one part in this many.
  static constexpr std::int64_t rare_search_gap = 64;

  struct Search {
    Found found;
    std::int64_t cost;
  };

  Search search(std::span<SimTask* const> tasks, const TaskHeader* root, std::int64_t grace) const;

  std::size_t lock_waiters_ = 0;
  std::int64_t steps_ = 0;
  std::int64_t credit_ = most_credit;
  std::int64_t last_search_ = 0;
  std::int64_t last_cost_ = least_cost;
};

}  // namespace rouse::detail
