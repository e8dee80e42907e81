#include "thread/per_process.hpp"

#include <pthread.h>

#include "thread/threads.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

/// Written only in a child, before it has a second thread.
constinit unsigned generation_of_process = 0;

void enter_child() noexcept {
  ++generation_of_process;
  // The thread that forked is the main thread now.
  ThreadSettings::forget();
  start_threads_through(nullptr);
  // A runtime stays behind in the parent, so the thread is in no task any more. A simulation has no other threads, and
  // goes on.
  ThreadContext& here = tls_context;
  if (here.services.scheduler != nullptr && here.services.simulation == nullptr)
    here = {.services = {.locals = here.services.locals}};
}

[[gnu::constructor(before_static_objects)]] void count_forks() { pthread_atfork(nullptr, nullptr, enter_child); }

}  // namespace

unsigned fork_generation() noexcept { return generation_of_process; }

}  // namespace rouse::detail
