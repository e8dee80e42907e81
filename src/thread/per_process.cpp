#include "thread/per_process.hpp"

#include <pthread.h>

#include "thread/threads.hpp"
#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

/// Only the child of a `fork()` writes this number, before the child has a second thread.
constinit unsigned generation_of_process = 0;

void enter_child() noexcept {
  ++generation_of_process;
  // The thread that forked is the child's main thread, and so no longer one of the library's threads.
  ThreadSettings::forget();
  start_threads_through(nullptr);
  // A runtime stays behind in the parent, so in the child the thread is not in a task. A simulation has no other
  // threads, so it goes on in the child.
  ThreadContext& here = tls_context;
  if (here.services.scheduler != nullptr && here.services.simulation == nullptr)
    here = {.services = {.locals = here.services.locals}};
}

[[gnu::constructor(before_static_objects)]] void count_forks() { pthread_atfork(nullptr, nullptr, enter_child); }

}  // namespace

unsigned fork_generation() noexcept { return generation_of_process; }

}  // namespace rouse::detail
