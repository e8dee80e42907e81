// How `parallel` runs its futures, which are called forks. The parent offers all forks but the first to thieves, by
// pushing them on its worker's fork deque. It polls the first fork, and then takes back and polls each of the others. A
// fork becomes a task only if it is stolen, or if an earlier fork really has to wait.
//
// Only the thread that polls the parent touches a `ForkJoin` or a fork's `state`. A thief calls only `become_task`,
// which writes `task_` and then publishes it through `steal_result_`. While a fork is a task, the fork's future and
// outcome belong to that task, until `join` returns true.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/flow/branch.hpp>
#include <rouse/detail/task/fork_queue.hpp>
#include <rouse/detail/task/task_state.hpp>
#include <rouse/detail/thread/drain_guard.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

/// A branch that can move to another worker until its first poll. The future itself does not move: the fork's task
/// points to it.
class Fork : public Branch, public Stealable {
 public:
  enum class State : unsigned char { unstarted, offered, polled_here, in_task, ended };

  /// Pushes the fork on the worker's fork deque, which must have room.
  void offer(ThreadContext& here) noexcept {
    ROUSE_ASSERT(state == State::unstarted, "a fork is offered to thieves only before its first poll");
    inherit(here);
    state = State::offered;
    here.forks.queue->deque.push(this);
  }

  /// Takes an offered fork back, which must be the newest fork on offer. Returns false if a thief has made the fork a
  /// task.
  bool take_back(ThreadContext& here) noexcept {
    ROUSE_ASSERT(state == State::offered, "only a fork that is on offer is taken back");
    // A task that has lost its core in `block_in_place` has no queue, and its forks were made tasks.
    if (here.forks.queue == nullptr || !here.forks.queue->deque.take_back()) [[unlikely]] {
      ROUSE_ASSERT(here.forks.queue == nullptr || here.forks.queue->deque.size_for_owner() == 0,
                   "thieves take the oldest fork and the parent the newest, so no fork is left under a stolen fork");
      return wait_for_thief();
    }
    state = State::unstarted;
    return true;
  }

  /// Starts the fork as a task. Returns false if there is no memory for the task.
  bool start_as_task(ThreadContext& here) noexcept;
  TaskHeader* become_task(Scheduler& scheduler) noexcept final;

  /// Waits for the fork's task, and cancels the task first if `cancel` is true. Returns true once the task has ended,
  /// and the fork belongs to the parent again.
  bool join(Context& cx, bool cancel) noexcept;

  /// Valid while the state is `in_task`.
  const TaskHeader* task() const noexcept { return task_; }

  State state = State::unstarted;

 protected:
  ~Fork() = default;

 private:
  class AsFuture;
  enum class StealResult : unsigned char { unknown, made_task, no_memory };

  void inherit(const ThreadContext& here) noexcept {
    locals_ = here.services.locals;
    deadline_ = here.poll.deadline;
    shielded_ = here.poll.shielded;
    group_ = here.services.group;
  }
  bool wait_for_thief() noexcept;

  bool shielded_;
  GroupIndex group_;
  std::atomic<StealResult> steal_result_ = StealResult::unknown;
  const LocalBinding* locals_;
  std::int64_t deadline_;
  TaskHeader* task_;
};

/// Each level of nesting costs native stack. Forks that are nested deeper than this all become tasks, which start on an
/// empty stack.
inline constexpr unsigned most_nested_forks = 64;

/// The number of forks between two readings of the clock doubles up to this limit, so slow forks are noticed at once
/// and quick forks pay little. Reaching the limit takes more forks than can nest, so a descent to slow leaves does not
/// count as quick.
inline constexpr unsigned most_forks_between_checks = 128;
/// Thieves take the oldest forks, which are the largest. While forks are quick, this many forks on offer are enough,
/// and the rest are offered at the start of the next time slice.
inline constexpr std::size_t enough_forks_on_offer = 2;

/// Returns true for a nested call of `parallel` that need neither offer its forks to thieves nor read the clock.
inline bool may_run_inline(const ThreadContext& here) noexcept {
  // The subtraction wraps at a depth of 0, so one comparison rejects both the outermost call and a call that is too
  // deep.
  if (here.forks.depth - 1 >= most_nested_forks - 1 || here.forks.until_check == 0) return false;
  return here.forks.queue == nullptr || (here.forks.between_checks == most_forks_between_checks &&
                                         here.forks.queue->deque.size_for_owner() >= enough_forks_on_offer);
}

/// The part of `parallel` that does not depend on the futures' types.
class ForkJoin {
 public:
  /// Polls or drains the forks once. Returns true once all forks have ended.
  bool step(std::span<Fork* const> forks, Context& cx, bool cancel) noexcept;

  /// Goes on with a first poll that began inline, and has met a fork that is pending or has thrown. Returns true once
  /// all forks have ended.
  bool take_over(std::span<Fork* const> forks, Context& cx) noexcept;

  static void describe(const Fork& fork, Inspector& inspector);

  /// While a fork is a task, its future belongs to that task, so the forks may be asked only if this answer is false.
  Undrained undrained_tasks() const noexcept { return has_tasks_.undrained_part("parallel"); }

  AllOrNothing rule;

 private:
  /// How the forks that this poll has run so far have fared, which decides what happens to the unstarted forks.
  enum class EarlierForks {
    ended,    ///< All have ended, so the next fork is polled here.
    paused,   ///< A fork has run out of budget or time, so the unstarted forks are left for the next poll.
    waiting,  ///< A fork really has to wait, so the unstarted forks become tasks.
  };

  bool advance(std::span<Fork* const> forks, Context& cx) noexcept;
  void run_as_join(std::span<Fork* const> forks, Context& cx) noexcept;
  void run_here(std::span<Fork* const> forks, Context& cx, EarlierForks earlier, std::size_t first) noexcept;
  void note_ended(Fork& fork) noexcept;
  EarlierForks after_pending(Context& cx, bool is_forking) noexcept;
  bool collect(std::span<Fork* const> forks, Context& cx) noexcept;

  bool started_ = false;
  bool has_paused_ = false;
  /// The outermost `parallel` saves `ForkState::between_checks` here between its polls.
  unsigned char forks_between_checks_ = 0;
  /// The summed weights of the pauses since the unstarted forks were last made to start.
  unsigned short pause_weight_ = 0;
  EntryCheck entry_;
  DrainGuard has_tasks_;
};

}  // namespace rouse::detail
