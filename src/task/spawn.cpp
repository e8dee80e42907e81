#include <rouse/runtime/spawn.hpp>

#include <string>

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

Spawner current_spawner() { return Spawner(detail::current_scheduler("rouse::current_spawner()").lease()); }

bool on_worker() noexcept {
  return detail::tls_context.services.core != nullptr ||
         (detail::tls_context.services.simulation != nullptr && detail::tls_context.services.scheduler != nullptr);
}

}  // namespace rouse
