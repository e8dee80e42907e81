#include <rouse/runtime/runtime.hpp>

#include <memory>

#include "runtime/worker_pool.hpp"

namespace rouse {

Runtime::Runtime(const RuntimeOptions& options) : BasicRuntime(std::make_shared<detail::WorkerPool>(options)) {}

void Runtime::run() {
  detail::refuse_to_block_a_worker("Runtime::run()",
                                   "call it from an ordinary thread, or co_await the tasks' handles,");
  state().check_usable();
  state().refuse_own_task("Runtime::run()");
  state().wait(detail::RuntimeState::Until::no_tasks_or_spawners, {});
}

std::size_t Runtime::workers() const noexcept { return state().parallelism(); }

}  // namespace rouse
