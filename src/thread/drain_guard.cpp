#include <rouse/detail/thread/drain_guard.hpp>

#include <exception>
#include <utility>

#include <rouse/detail/thread/block_until.hpp>
#include <rouse/detail/thread/report_here.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "thread/exit.hpp"
#include "thread/per_process.hpp"

namespace rouse::detail {

unsigned DrainGuard::current_epoch() noexcept { return 2 * fork_generation() + (own_thread_is_exiting() ? 2 : 1); }

// A simulation has no other threads, so it goes on in the child of a fork().
bool DrainGuard::is_abandoned() const noexcept {
  return opened_in_ != current_epoch() && thread_context().services.simulation == nullptr;
}

void drain_in_place(bool (*step)(void*, Context&), void* state, const char* what) noexcept {
  // The destructor may run inside the drain of a coroutine, which says nothing about the future that is drained here.
  const Override not_unwinding(thread_context().poll.is_unwinding, false);
  // No timeout around the destructor can cut the drain short.
  const Override unlimited(thread_context().poll.deadline, no_deadline);
  std::exception_ptr thrown;
  wait_in_place(
      [&](Context& cx) {
        try {
          return step(state, cx);
        } catch (...) {
          thrown = std::current_exception();
          return true;
        }
      },
      what);
  if (thrown) report_here(std::move(thrown));
}

}  // namespace rouse::detail
