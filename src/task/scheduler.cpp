#include <rouse/detail/task/scheduler.hpp>

#include <utility>

#include <rouse/detail/task/task_header.hpp>

#include "task/group_table.hpp"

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

}  // namespace

Scheduler::Scheduler(std::size_t max_tasks, std::size_t registry_count, ExceptionHandler handler)
    : max_tasks_(max_tasks),
      registry_count_(registry_count),
      groups_(std::make_shared<GroupTable>()),
      handler_(std::make_shared<const ExceptionHandler>(std::move(handler))),
      cancelling_copy_(std::make_shared<std::atomic<bool>>()),
      detached_handler_(std::make_shared<const ExceptionHandler>(
          [own = handler_, cancelling = cancelling_copy_](const UnhandledException& unhandled) {
            if (!*cancelling || !is_cancelled_exception(unhandled.exception)) detail::report(*own, unhandled);
          })),
      admitted_(std::make_shared<Admitted>()) {}

Scheduler::Scheduler(ForLateSpawn late) noexcept
    : max_tasks_(late.closed.max_tasks_),
      registry_count_(late.closed.registry_count_),
      cancelling_{true},
      groups_(late.closed.groups_),
      handler_(late.closed.handler_),
      cancelling_copy_(late.closed.cancelling_copy_),
      detached_handler_(late.closed.detached_handler_),
      admitted_(late.closed.admitted_) {}

Group Scheduler::add_group(const GroupOptions& options) {
  return groups_->add(options, [this](const GroupState& group) { prepare_group(group); });
}

GroupIndex index_of(const GroupState& group) noexcept { return group.index; }

void Scheduler::check_group(const GroupState& group) const {
  if (&group.table == groups_.get()) return;
  throw UsageError("the group \"" + group.name + "\" belongs to another runtime: make a group of this one");
}

bool Scheduler::begin_cancelling() noexcept {
  *cancelling_copy_ = true;
  return !cancelling_.exchange(true);
}

bool Scheduler::comes_from_shutdown(const std::exception_ptr& exception) const noexcept {
  return is_cancelling() && is_cancelled_exception(exception);
}

void Scheduler::report(const UnhandledException& unhandled) const noexcept { (*detached_handler_)(unhandled); }

bool Scheduler::admit() noexcept {
  for (std::size_t admitted = admitted_->tasks; admitted < max_tasks_;) {
    if (admitted_->tasks.compare_exchange_weak(admitted, admitted + 1)) return true;
  }
  return false;
}

}  // namespace rouse::detail
