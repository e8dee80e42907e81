// Finds the tasks of a runtime that goes on running. Each task is kept from being polled only while it describes
// itself.
#include "observe/runtime_dump.hpp"

#include <map>
#include <optional>
#include <set>

#include "observe/dump_builder.hpp"
#include "observe/inspection.hpp"
#include "scheduler/shared.hpp"

namespace rouse::detail {
namespace {

/// How often a dump tries a task that is neither open to inspection nor being polled. A task is in that state only for
/// an instant, unless a thread loses its CPU.
constexpr unsigned inspection_attempts = 28;

class TaskCollector {
 public:
  explicit TaskCollector(Shared& shared) : shared_(shared) { set_dumping(true); }
  TaskCollector(const TaskCollector&) = delete;
  TaskCollector& operator=(const TaskCollector&) = delete;
  ~TaskCollector() { set_dumping(false); }

  // A task goes from a queue to its first poll and from there to a registry, so the dump looks in that order.
  void collect(DumpBuilder& builder) {
    register_queued_tasks(shared_);
    for (const Remote* remote : shared_.remotes()) {
      in_lifo_slots_.insert(remote->peek_lifo_task());
      if (const auto poll = remote->current_poll.read(); poll && poll->registered_task == nullptr) {
        builder.add_first_poll(poll->unregistered_task, shared_.task_id(remote->index, poll->serial), poll->spawned_at,
                               remote->index, &shared_.groups()[remote->tick.group]);
      }
    }
    shared_.blocked_polls.for_each([&](const BlockedPoll& poll) { blocked_.emplace(poll.task, poll.core); });
    shared_.for_each_registered_task([&](TaskHeader& task) { add(task, builder); });
  }

 private:
  void set_dumping(bool dumping) const noexcept {
    for (Remote* remote : shared_.remotes()) remote->probe.set_dumping(dumping);
  }

  void add(TaskHeader& task, DumpBuilder& builder) {
    while (!builder.try_inspect(task, in_lifo_slots_.contains(&task)) && !task.state.is_complete()) {
      const std::optional<std::size_t> core = core_that_polls(task);
      if (core || attempts_ == inspection_attempts) return builder.add_uninspected(task, core);
      back_off(attempts_++);
    }
    attempts_ = 0;
  }

  std::optional<std::size_t> core_that_polls(const TaskHeader& task) const noexcept {
    for (const Remote* remote : shared_.remotes()) {
      if (const auto poll = remote->current_poll.read(); poll && poll->registered_task == &task) return remote->index;
    }
    const auto blocked = blocked_.find(&task);
    return blocked == blocked_.end() ? std::nullopt : std::optional(blocked->second);
  }

  Shared& shared_;
  std::set<const TaskHeader*> in_lifo_slots_;
  std::map<const TaskHeader*, std::size_t> blocked_;  ///< The tasks that block in place, with their cores.
  unsigned attempts_ = 0;  ///< Counts from the last success, so that many tasks that cannot be inspected cost one wait.
};

}  // namespace

Dump dump_tasks(Shared& shared, std::mutex& one_at_a_time) {
  DumpBuilder builder;
  const std::lock_guard guard(one_at_a_time);
  TaskCollector(shared).collect(builder);
  return builder.finish();
}

}  // namespace rouse::detail
