#include <rouse/flow/callback.hpp>

#include <rouse/runtime/scheduler.hpp>
#include <rouse/runtime/task_header.hpp>

namespace rouse::detail {

void LateReport::address_to_current_task() noexcept {
  const Ambient& here = ambient();
  if (here.scheduler) handler_ = here.scheduler->late_handler();
  if (here.task) spawned_at_ = static_cast<const TaskHeader*>(here.task)->spawned_at;
}

void LateReport::send(std::exception_ptr exception) const noexcept {
  if (!handler_) return report_here(std::move(exception));
  report(*handler_, {.exception = std::move(exception), .task_name = {}, .spawned_at = spawned_at_});
}

}  // namespace rouse::detail
