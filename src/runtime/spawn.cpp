#include <rouse/runtime/spawn.hpp>

#include <string>

#include "core/thread_ambient.hpp"

namespace rouse {
namespace detail {
namespace {

[[noreturn, gnu::noinline]] void throw_no_runtime(const char* call) {
  throw UsageError(std::string(call) +
                   " was called with no runtime: call it inside a task, or use Runtime::spawn() or a Spawner");
}

}  // namespace

Scheduler& current_scheduler(const char* call) {
  if (thread_ambient.scheduler == nullptr) throw_no_runtime(call);
  return *thread_ambient.scheduler;
}

}  // namespace detail

detail::Scheduler& Spawner::scheduler() const {
  if (!lease_) detail::throw_usage_error("this Spawner is empty: it was moved from, or never had a runtime");
  lease_->check_usable();
  return *lease_;
}

Spawner current_spawner() { return Spawner(detail::current_scheduler("rouse::current_spawner()").lease()); }

bool on_worker() noexcept {
  return detail::thread_ambient.worker != nullptr ||
         (detail::thread_ambient.simulation != nullptr && detail::thread_ambient.scheduler != nullptr);
}

}  // namespace rouse
