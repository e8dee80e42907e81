#include <rouse/flow/callback.hpp>

#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse::detail {

void LateReport::address_to_current_task() noexcept {
  const ThreadContext& here = thread_context();
  if (here.services.scheduler) handler_ = here.services.scheduler->detached_handler();
  if (here.poll.task) spawned_at_ = static_cast<const TaskHeader*>(here.poll.task)->spawned_at;
}

void LateReport::send(std::exception_ptr exception) const noexcept {
  if (!handler_) return report_here(std::move(exception));
  report(*handler_, {.exception = std::move(exception), .task_name = {}, .spawned_at = spawned_at_});
}

}  // namespace rouse::detail
