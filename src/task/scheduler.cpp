#include <rouse/detail/task/scheduler.hpp>

#include <utility>

#include <rouse/core/block_on.hpp>
#include <rouse/detail/task/task_header.hpp>

#include "task/group_table.hpp"
#include "task/run_task.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

bool is_cancelled_exception(const std::exception_ptr& exception) noexcept {
  try {
    std::rethrow_exception(exception);
  } catch (const Cancelled&) {
    return true;
  } catch (...) {
    return false;
  }
}

/// No queue is left for the task to wait in, so its one poll blocks the thread until the future has ended.
struct RunToEnd {
  static bool poll(TaskHeader& task, Context&, bool cancelled) noexcept {
    block_until([&](Context& cx) { return task.advance(cx, cancelled); });
    return true;
  }
  static void on_end(TaskHeader&, bool) noexcept {}
  static void on_pending(TaskHeader&, bool) noexcept {}
  static bool keeps_running_flag() noexcept { return false; }
};

}  // namespace

Scheduler::Scheduler(std::size_t max_tasks, std::size_t registry_count, ExceptionHandler handler)
    : max_tasks_(max_tasks),
      registry_count_(registry_count),
      groups_(std::make_shared<GroupTable>()),
      handler_(std::make_shared<const ExceptionHandler>(std::move(handler))),
      late_cancelling_(std::make_shared<std::atomic<bool>>()),
      late_handler_(std::make_shared<const ExceptionHandler>(
          [own = handler_, cancelling = late_cancelling_](const UnhandledException& unhandled) {
            if (!*cancelling || !is_cancelled_exception(unhandled.exception)) detail::report(*own, unhandled);
          })) {}

Group Scheduler::add_group(const GroupOptions& options) {
  return groups_->add(options, [this](const GroupState& group) { prepare_group(group); });
}

GroupIndex Scheduler::index_of(const GroupState& group) const {
  if (&group.table == groups_.get()) return group.index;
  throw UsageError("the group \"" + group.name + "\" belongs to another runtime: make a group of this one");
}

bool Scheduler::begin_cancelling() noexcept {
  *late_cancelling_ = true;
  return !cancelling_.exchange(true);
}

bool Scheduler::comes_from_shutdown(const std::exception_ptr& exception) const noexcept {
  return is_cancelling() && is_cancelled_exception(exception);
}

void Scheduler::report(const UnhandledException& unhandled) const noexcept { (*late_handler_)(unhandled); }

// The task is running throughout, so no wake ever queues it.
void Scheduler::drain_on_this_thread(TaskHeader& task) noexcept {
  const Override<ThreadContext> during_drain(tls_context, {.services = {.scheduler = this}});
  const bool cancelled = task.state.begin_poll() || !task.exempt_from_shutdown;
  run_task(RunToEnd(), task, cancelled, poll_budget);
}

bool Scheduler::admit() noexcept {
  for (std::size_t admitted = admitted_; admitted < max_tasks_;) {
    if (admitted_.compare_exchange_weak(admitted, admitted + 1)) return true;
  }
  return false;
}

}  // namespace rouse::detail
