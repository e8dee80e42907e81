// How `parallel` runs its futures. It offers all but the first to thieves, polls the first, and then takes back and
// polls each of the others. A fork becomes a task only if it is stolen, or if an earlier one really has to wait.
#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include <rouse/detail/core/drain_guard.hpp>
#include <rouse/detail/flow/branch.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// A branch that can move to another worker until its first poll. Its future stays where it is: the task points to it.
class Fork : public Branch, public Stealable {
 public:
  enum class State : unsigned char { unstarted, offered, polled_here, in_task, ended };

  /// The deque must have room.
  void offer(ThreadContext& here) noexcept {
    inherit(here);
    state = State::offered;
    here.forks.queue->deque.push(this);
  }

  /// For one that is offered, and on top. False if it has been stolen, and is a task now.
  bool take_back(ThreadContext& here) noexcept {
    if (!here.forks.queue->deque.take_back()) [[unlikely]]
      return wait_for_thief();
    state = State::unstarted;
    return true;
  }

  /// False if there is no memory for it.
  bool start_as_task(ThreadContext& here) noexcept;
  TaskHeader* become_task(Scheduler& scheduler) noexcept final;

  /// For one that is a task. True once that has ended, and the fork is the parent's again.
  bool join(Context& cx, bool cancel) noexcept;

  State state = State::unstarted;

 protected:
  ~Fork() = default;

 private:
  class AsFuture;
  enum class StealResult : unsigned char { unknown, made_task, no_memory };

  void inherit(const ThreadContext& here) noexcept {
    locals_ = here.services.locals;
    shielded_ = here.poll.shielded;
  }
  bool wait_for_thief() noexcept;

  bool shielded_;
  std::atomic<StealResult> steal_result_ = StealResult::unknown;
  const LocalBinding* locals_;
  TaskHeader* task_;
};

/// Each level costs native stack. Deeper forks all become tasks, which start on an empty one.
inline constexpr unsigned most_nested_forks = 64;

/// The gap between looks at the clock doubles up to this, so slow forks are noticed at once and quick ones pay little.
/// Getting there takes more forks than can nest, so a descent to slow leaves does not count as quick.
inline constexpr unsigned most_forks_between_checks = 128;
/// Thieves take the oldest forks, which are the largest. While forks are quick, this many on offer are enough, and the
/// rest are offered at the start of the next slice.
inline constexpr std::size_t enough_forks_on_offer = 2;

/// True for a fork inside a fork that needs no offer to thieves and no look at the clock.
inline bool may_run_inline(const ThreadContext& here) noexcept {
  if (here.forks.depth - 1 >= most_nested_forks - 1 || here.forks.until_check == 0) return false;
  return here.forks.queue == nullptr || (here.forks.between_checks == most_forks_between_checks &&
                                         here.forks.queue->deque.size_for_owner() >= enough_forks_on_offer);
}

/// The part of `parallel` that does not depend on the futures' types.
class ForkJoin {
 public:
  /// One poll. True once all forks have ended.
  bool step(std::span<Fork* const> forks, Context& cx, bool cancel) noexcept;

  /// Goes on with a first poll that was begun plainly, and has met a fork that waits or threw.
  bool take_over(std::span<Fork* const> forks, Context& cx) noexcept;

  static void describe(const Fork& fork, Inspector& inspector);

  AllOrNothing rule;

 private:
  /// What the forks that were polled here so far mean for those that have not started.
  enum class EarlierForks { ended, paused, waiting };

  bool advance(std::span<Fork* const> forks, Context& cx) noexcept;
  void run_as_join(std::span<Fork* const> forks, Context& cx) noexcept;
  void run_here(std::span<Fork* const> forks, Context& cx, EarlierForks earlier, std::size_t first) noexcept;
  void note_ended(Fork& fork) noexcept;
  EarlierForks after_pending(Context& cx, bool is_forking) noexcept;
  bool collect(std::span<Fork* const> forks, Context& cx) noexcept;

  bool started_ = false;
  bool has_paused_ = false;
  unsigned char forks_between_checks_ = 0;  ///< In the outermost, between its polls.
  unsigned short pause_weight_ = 0;
  EntryCheck entry_;
  DrainGuard has_tasks_;
};

}  // namespace rouse::detail
