#include <rouse/runtime/spawn.hpp>

#include <string>

#include "task/group_table.hpp"
#include "thread/tls_context.hpp"

namespace rouse {
namespace detail {
namespace {

[[noreturn, gnu::noinline]] void throw_no_runtime(const char* call) {
  throw UsageError(std::string(call) +
                   " was called with no runtime: call it inside a task, or use Runtime::spawn() or a Spawner");
}

}  // namespace

Scheduler& current_scheduler(const char* call) {
  if (tls_context.services.scheduler == nullptr) throw_no_runtime(call);
  return *tls_context.services.scheduler;
}

}  // namespace detail

detail::Scheduler& Spawner::scheduler() const {
  if (!lease_) detail::throw_usage_error("this Spawner is empty: it was moved from, or never had a runtime");
  lease_->check_usable();
  return *lease_;
}

Group Spawner::group(const GroupOptions& options) const { return scheduler().add_group(options); }

Group Spawner::default_group() const { return scheduler().groups().handle(0); }

Group current_group() {
  return detail::current_scheduler("rouse::current_group()").groups().handle(detail::tls_context.services.group);
}

Spawner current_spawner() { return Spawner(detail::current_scheduler("rouse::current_spawner()").lease()); }

bool on_worker() noexcept {
  const detail::Services& here = detail::tls_context.services;
  return (here.is_worker && !here.may_block) || (here.simulation != nullptr && here.scheduler != nullptr);
}

}  // namespace rouse
