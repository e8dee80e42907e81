// The tasks of one group that are ready on one core, and the order in which they run.
//
// There are three local queues. An earlier one goes ahead of a later one:
//   events     The tasks that a timer, a socket or another thread has woken or spawned.
//   ready      The tasks that another task has woken or spawned.
//   yielded    The tasks that have yielded or spent their budget.
//
// Two rules limit that order. A queue that has used up its head start takes turns with the later queues, by time, so
// none starves. And a task that has yielded waits for every task that was queued before it, as `yield_now` promises.
//
// Any thread may steal from the queues, and read their sizes and `run_time`. The rest is for the thread that has the
// core.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include <rouse/detail/task/task_header.hpp>

#include "probe/counter.hpp"
#include "scheduler/local_queue.hpp"
#include "scheduler/tuning.hpp"

namespace rouse::detail {

using LocalTaskQueue = LocalQueue<TaskHeader*>;

/// Divides the time between a queue that goes first and the queues after it.
class HeadStart {
 public:
  using Time = std::chrono::nanoseconds;

  bool is_left() const noexcept { return left_ > Time::zero(); }
  void spend(Time time) noexcept { left_ = std::max<Time>(left_ - time, -longest_pause); }
  /// The later queues have run for `time`.
  void earn(Time time) noexcept { left_ = std::min(left_ + time, std::max<Time>({time, left_, head_start})); }
  /// The later queues are empty, so nothing is owed to them.
  void renew() noexcept { left_ = head_start; }

 private:
  Time left_ = head_start;
};

class RunQueues {
 public:
  /// The core may take this many tasks from this queue, unless a task is pushed on another queue meanwhile.
  struct Turn {
    LocalTaskQueue* queue = nullptr;
    std::uint32_t polls = std::numeric_limits<std::uint32_t>::max();
  };

  explicit RunQueues(GroupIndex own_group) : group(own_group) {}

  /// The answer may be out of date, unless a fence comes before the call.
  std::size_t size() const noexcept { return events.size() + ready.size() + yielded.size(); }

  /// The turn has no queue if all three are empty.
  Turn next_turn() noexcept {
    const bool has_events = events.size() > 0;
    const bool has_ready = ready.size() > 0;
    if (has_events && events_head_start_.is_left()) return {&events};
    if (has_ready && ready_head_start_.is_left()) return {&ready};
    if (!has_events && !has_ready) {
      released_ = waiting_ = {};
      return {yielded.size() > 0 ? &yielded : nullptr};
    }
    if (const std::uint32_t released = count_released(); released > 0) return {&yielded, released};
    return {has_ready ? &ready : &events};
  }

  /// Notes that the tasks of `queue` have run for `time`.
  void charge(const LocalTaskQueue* queue, std::chrono::nanoseconds time) noexcept {
    run_time.add(static_cast<std::uint64_t>(time.count()));
    queue == &events ? events_head_start_.spend(time) : events_head_start_.earn(time);
    if (queue == &ready) ready_head_start_.spend(time);
    if (queue == &yielded) ready_head_start_.earn(time);
    if (yielded.size() > 0) return;
    ready_head_start_.renew();
    if (ready.size() == 0) events_head_start_.renew();
  }

  /// True once the events that were queued at the last `note_collection` have run. A core collects no more until then,
  /// since they would only wait here, where a newer timer would wait behind them.
  bool has_run_collected_events() const noexcept { return events.left_before(collected_) == 0; }
  void note_collection() noexcept { collected_ = events.pushed(); }

  void shrink() noexcept {
    for (LocalTaskQueue* queue : {&events, &ready, &yielded}) queue->shrink();
  }

  LocalTaskQueue events;
  LocalTaskQueue ready;
  LocalTaskQueue yielded;

  const GroupIndex group;
  Counter run_time;  ///< In nanoseconds.
  /// The part of `run_time` that the group's virtual time does not include yet.
  std::chrono::nanoseconds unreported_time = {};
  std::chrono::steady_clock::time_point next_balance;  ///< When the core next compares these queues with a peer's.

 private:
  /// The ends of the three queues at one moment.
  struct Marks {
    std::uint32_t events = 0;
    std::uint32_t ready = 0;
    std::uint32_t yielded = 0;
    bool is_set = false;
  };

  /// Counts the tasks in `yielded` that are released, which means that every task that was queued before them has run.
  /// One set of marks serves all the tasks that had yielded when it was taken.
  std::uint32_t count_released() noexcept {
    if (const std::uint32_t left = released_.is_set ? yielded.left_before(released_.yielded) : 0; left > 0) return left;
    released_ = {};
    if (yielded.size() == 0) return 0;
    if (!waiting_.is_set) waiting_ = {events.pushed(), ready.pushed(), yielded.pushed(), true};
    if (events.left_before(waiting_.events) > 0 || ready.left_before(waiting_.ready) > 0) return 0;
    released_ = std::exchange(waiting_, {});
    return yielded.left_before(released_.yielded);
  }

  HeadStart events_head_start_;
  HeadStart ready_head_start_;
  Marks waiting_;
  Marks released_;
  std::uint32_t collected_ = 0;
};

}  // namespace rouse::detail
