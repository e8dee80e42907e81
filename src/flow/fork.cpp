#include <rouse/detail/flow/fork.hpp>

#include <algorithm>
#include <limits>
#include <new>
#include <ranges>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_cell.hpp>
#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/time/clock.hpp>

namespace rouse::detail {
namespace {

/// A fork that runs out of budget again and again may be spinning until a later fork acts, so the later forks must be
/// started in the end. Each pause for lack of budget adds a weight to a score, and the later forks start when the score
/// reaches this limit. A fork that is still forking adds far less, because starting the later forks early would make
/// memory grow with the size of the tree.
constexpr unsigned short most_pause_weight = 4096;
constexpr unsigned short weight_of_pause_with_forks = 1;
constexpr unsigned short weight_of_pause_without_forks = 256;

/// Reads the clock. Returns true if the time slice has ended, and in that case also empties the budget.
bool fork_slice_has_ended(ThreadContext& here) noexcept {
  const std::int64_t now = Clock::now().time_since_epoch().count();
  if (here.poll.slice_end == 0) {
    // The first reading of a slice says nothing about how quick the forks are.
    here.poll.slice_end = now + slice_nanoseconds;
    here.forks.until_check = here.forks.between_checks / 2;
    here.forks.between_checks = std::max(here.forks.between_checks, 1U);
    return false;
  }
  if (now >= here.poll.slice_end) {
    // An overrun of a whole slice means that the forks have become slow.
    if (now - here.poll.slice_end > slice_nanoseconds) here.forks.between_checks = 0;
    here.poll.slice_end = 0;
    here.poll.budget = 0;
    return true;
  }
  here.forks.until_check = here.forks.between_checks;
  here.forks.between_checks = std::clamp(2 * here.forks.between_checks, 1U, most_forks_between_checks);
  return false;
}

/// Offers the unstarted forks to thieves, except for the fork that is polled next. The forks are pushed last to first,
/// so that `run_here` takes them back first to last.
void offer_later_forks(std::span<Fork* const> forks, ThreadContext& here) noexcept {
  if (here.forks.queue == nullptr) return;
  const auto is_ours = [](const Fork* fork) {
    return fork->state == Fork::State::unstarted || fork->state == Fork::State::polled_here;
  };
  const auto first = std::ranges::find_if(forks, is_ours);
  const std::size_t queued = here.forks.queue->deque.size_for_owner();
  if (first == forks.end() || queued + forks.size() > ForkQueue::capacity) return;

  bool offered = false;
  for (Fork* fork : std::span(first + 1, forks.end()) | std::views::reverse) {
    if (fork->state != Fork::State::unstarted) continue;
    fork->offer(here);
    offered = true;
  }
  if (offered && queued == 0) here.forks.queue->announce_forks();
}

}  // namespace

/// The future of a fork's task. It polls the fork with the task-locals, the deadline and the shield of the fork's
/// parent.
class Fork::AsFuture {
 public:
  explicit AsFuture(Fork& fork) noexcept : fork_(fork) {}

  Poll<void> poll(Context& cx) noexcept { return advance(cx, false) ? Poll<void>(ready) : pending; }
  Drain<void> poll_cancel(Context& cx) noexcept { return advance(cx, true) ? Drain<void>(std::nullopt) : pending; }
  void describe(Inspector& inspector) const { fork_.describe(inspector); }

 private:
  bool advance(Context& cx, bool cancel) noexcept {
    ThreadContext& here = *thread_context_of(cx);
    const Override locals(here.services.locals, fork_.locals_);
    const Override deadline(here.poll.deadline, fork_.deadline_);
    const Override shielded(here.poll.shielded, fork_.shielded_);
    return fork_.advance(cx, cancel);
  }

  Fork& fork_;
};

TaskHeader* Fork::become_task(Scheduler& scheduler) noexcept {
  ROUSE_ASSERT(steal_result_ == StealResult::unknown, "only one thread at a time makes a task of a fork");
  TaskHeader* task = nullptr;
  try {
    task = new TaskCell<AsFuture>(scheduler, std::source_location::current(), *this);
    task->exempt_from_shutdown = true;
    task->choose_group(group_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the parent then runs the fork itself
  }
  task_ = task;
  // The release pairs with the acquire in wait_for_thief(), and publishes `task_`.
  steal_result_.store(task ? StealResult::made_task : StealResult::no_memory, std::memory_order_release);
  return task;
}

// Waits until the thief has tried to make a task of the fork. Returns true if the thief has failed, so that the fork
// still belongs to the parent.
bool Fork::wait_for_thief() noexcept {
  // The acquire pairs with the release in become_task().
  for (unsigned attempt = 0; steal_result_.load(std::memory_order_acquire) == StealResult::unknown;)
    back_off(attempt++);
  // A relaxed store is enough. Another thief can reach the fork only after another offer, whose push publishes the
  // store.
  steal_result_.store(StealResult::unknown, std::memory_order_relaxed);
  state = task_ ? Fork::State::in_task : Fork::State::unstarted;
  return task_ == nullptr;
}

bool Fork::start_as_task(ThreadContext& here) noexcept {
  inherit(here);
  TaskHeader* task = become_task(*here.services.scheduler);
  wait_for_thief();
  if (task) here.services.scheduler->start(*task);
  return task != nullptr;
}

bool Fork::join(Context& cx, bool cancel) noexcept {
  ROUSE_ASSERT(state == State::in_task, "only a fork that is a task is joined");
  if (cancel) task_->cancel();
  if (!task_->join(cx.waker())) return false;
  task_->drop_handle();
  return true;
}

bool ForkJoin::step(std::span<Fork* const> forks, Context& cx, bool cancel) noexcept {
  if (cancel) rule.give_up();
  ThreadContext* here = thread_context_of(cx);
  if (here == nullptr || here->services.scheduler == nullptr || rule.is_giving_up()) {
    if (!rule.is_giving_up() && entry_.must_yield(cx)) return false;
    started_ = true;
    run_as_join(forks, cx);
    return collect(forks, cx);
  }
  if (here->forks.depth > 0) return advance(forks, cx);

  // This is the outermost `parallel`. Each such call keeps its own count of forks between readings of the clock. The
  // time slice belongs to the poll, so that a row of short calls also comes to the end of a slice.
  if (!started_ && !cx.spend_budget()) return false;
  here->forks.until_check = 0;
  here->forks.between_checks = forks_between_checks_;
  const bool all_ended = advance(forks, cx);
  static_assert(most_forks_between_checks <= std::numeric_limits<unsigned char>::max());
  forks_between_checks_ = static_cast<unsigned char>(here->forks.between_checks);
  return all_ended;
}

bool ForkJoin::advance(std::span<Fork* const> forks, Context& cx) noexcept {
  ThreadContext& here = *thread_context_of(cx);
  if (!started_) {
    if (here.forks.until_check > 0) {
      --here.forks.until_check;
    } else if (fork_slice_has_ended(here) && !std::exchange(has_paused_, true)) {
      // A `parallel` pauses only once before it starts. Otherwise a sibling that always uses up the slice would keep it
      // from ever starting.
      ++here.forks.pauses;
      cx.waker().wake_by_ref();
      return false;
    }
    started_ = true;
  }
  const bool too_deep = here.forks.depth >= most_nested_forks;
  if (!too_deep) offer_later_forks(forks, here);
  run_here(forks, cx, too_deep ? EarlierForks::waiting : EarlierForks::ended, 0);
  return collect(forks, cx);
}

bool ForkJoin::take_over(std::span<Fork* const> forks, Context& cx) noexcept {
  started_ = true;
  EarlierForks earlier = EarlierForks::ended;
  std::size_t polled = 0;
  for (; polled < forks.size() && forks[polled]->state == Fork::State::polled_here; ++polled) {
    Fork& fork = *forks[polled];
    if (fork.has_ended()) {
      note_ended(fork);
    } else {
      earlier = after_pending(cx, true);
    }
  }
  run_here(forks, cx, earlier, polled);
  return collect(forks, cx);
}

void ForkJoin::run_as_join(std::span<Fork* const> forks, Context& cx) noexcept {
  for (Fork* fork : forks) {
    if (rule.is_giving_up()) return;
    if (fork->state == Fork::State::unstarted) fork->state = Fork::State::polled_here;
    if (fork->state == Fork::State::polled_here && fork->take_turn(cx, false)) note_ended(*fork);
  }
}

void ForkJoin::run_here(std::span<Fork* const> forks, Context& cx, EarlierForks earlier, std::size_t first) noexcept {
  ThreadContext& here = *thread_context_of(cx);
  const Override depth(here.forks.depth, here.forks.depth + 1);
  const Override one_slice(here.poll.shares_slice, true);
  for (Fork* fork : forks.subspan(first)) {
    if (fork->state == Fork::State::offered) fork->take_back(here);
    if (fork->state == Fork::State::in_task || fork->state == Fork::State::ended || rule.is_giving_up()) continue;
    if (fork->state == Fork::State::unstarted) {
      if (earlier == EarlierForks::paused || (earlier == EarlierForks::waiting && fork->start_as_task(here))) continue;
      fork->state = Fork::State::polled_here;
    }
    const unsigned pauses_before = here.forks.pauses;
    // A fork starts here beside a waiting fork only if there was no memory for its task. A fork that follows a pending
    // fork gets a budget of its own.
    if (earlier == EarlierForks::ended ? fork->poll(cx) : fork->take_turn(cx, false)) {
      note_ended(*fork);
    } else {
      earlier = after_pending(cx, here.forks.pauses != pauses_before);
    }
  }
}

ForkJoin::EarlierForks ForkJoin::after_pending(Context& cx, bool is_forking) noexcept {
  if (cx.poll_state()->budget > 0) return EarlierForks::waiting;
  pause_weight_ += is_forking ? weight_of_pause_with_forks : weight_of_pause_without_forks;
  if (pause_weight_ >= most_pause_weight) {
    pause_weight_ = 0;
    return EarlierForks::waiting;
  }
  // The fork may have spent the last of the budget and then really have begun to wait, without waking the task.
  cx.waker().wake_by_ref();
  return EarlierForks::paused;
}

void ForkJoin::note_ended(Fork& fork) noexcept {
  ROUSE_ASSERT(fork.has_ended(), "a fork's future is destroyed before its outcome is read");
  fork.state = Fork::State::ended;
  rule.note(fork);
}

// Collects the tasks that have ended, and drains every fork after a failure or a cancellation. Returns true once all
// forks have ended.
bool ForkJoin::collect(std::span<Fork* const> forks, Context& cx) noexcept {
  const bool draining = rule.is_giving_up();
  bool all_ended = true;
  bool has_tasks = false;
  for (Fork* fork : forks) {
    ROUSE_ASSERT(fork->state != Fork::State::offered,
                 "every offered fork is taken back or stolen before the poll of its parent returns");
    if (fork->state == Fork::State::ended) continue;
    const bool is_task = fork->state == Fork::State::in_task;
    if (is_task ? fork->join(cx, draining) : draining && fork->take_turn(cx, true)) {
      note_ended(*fork);
      if (rule.is_giving_up() != draining) return collect(forks, cx);
    } else {
      all_ended = false;
      has_tasks = has_tasks || is_task;
    }
  }
  has_tasks ? has_tasks_.open() : has_tasks_.close();
  return all_ended;
}

void ForkJoin::describe(const Fork& fork, Inspector& inspector) {
  if (fork.state != Fork::State::in_task) return describe_as_branch(fork, inspector);
  inspector.enter_branch();
  inspector.waits_on("a fork that is another task", {.task = fork.task()});
  inspector.leave_branch();
}

}  // namespace rouse::detail
