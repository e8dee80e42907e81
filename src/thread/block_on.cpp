#include <rouse/core/block_on.hpp>

#include <new>
#include <string>

#include <rouse/detail/thread/executor.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "core/parker.hpp"

namespace rouse::detail {
namespace {

/// The waker of a thread that is inside `block_on`.
class ThreadWaker final : public CountedWakeable {
 public:
  void wake_by_ref() noexcept override { parker.unpark(); }
  Parker parker;
};

}  // namespace

void refuse_to_block_a_worker(const char* call, const char* instead) {
  const Services& services = thread_context().services;
  if (services.fiber != nullptr) {
    throw UsageError(std::string(call) +
                     " was called inside a fiber, where it would block the thread: use rouse::wait()");
  }
  if (services.simulation != nullptr) {
    throw UsageError(std::string(call) +
                     " was called inside a simulation, and would block its only thread: " + instead + " instead");
  }
  if (services.scheduler == nullptr || services.may_block) return;
  throw UsageError(std::string(call) + " was called inside a task, where it would block a worker and could deadlock: " +
                   instead + " instead");
}

void refuse_misplaced_block_on() {
  const Services& services = thread_context().services;
  if (!services.may_block || services.fiber != nullptr)
    refuse_to_block_a_worker("rouse::block_on()", "co_await the future");
}

void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept {
  Services& services = thread_context().services;
  // A fiber must not be suspended in the middle of a step.
  const Override<FiberState*> outside_fiber(services.fiber, nullptr);
  services.executor ? services.executor->wait_in_place(step, state, undrained) : block_until(step, state);
}

// This function must not throw, since the future may be under way. While there is no memory for a waker, the function
// polls in a loop without one.
void block_until(bool (*step)(void*, Context&), void* state) {
  ThreadWaker* thread = nullptr;
  Waker waker;
  ThreadContext& here = thread_context();
  const Override blocking(here.services.is_blocked, true);
  Context cx(waker, &here.poll, here.poll.is_unwinding);
  for (unsigned attempt = 0;;) {
    if (thread == nullptr) {
      thread = new (std::nothrow) ThreadWaker;
      waker = Waker(thread);
    }
    const Override budget(here.poll.budget, poll_budget);
    if (step(state, cx)) return;
    if (thread) {
      thread->parker.park();
    } else {
      back_off(attempt++);
    }
  }
}

}  // namespace rouse::detail
