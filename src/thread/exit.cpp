#include "thread/exit.hpp"

#include <atomic>
#include <cstdlib>

#include "thread/tls_context.hpp"

namespace rouse::detail {
namespace {

constinit thread_local bool has_sentinel = false;
constinit thread_local bool is_own_thread = false;
constinit thread_local bool is_exiting = false;
constinit thread_local const Wakeable* task_in_exit = nullptr;
constinit std::atomic<bool> tasks_are_abandoned = false;

/// Detects a call of `exit()`, which destroys the calling thread's `thread_local` objects before any static object. A
/// thread that ends normally destroys them only after it has left the library.
struct ExitSentinel {
  ~ExitSentinel() {
    if (!is_own_thread) return;
    is_exiting = true;
    task_in_exit = tls_context.poll.task;
    note_abandoned_tasks();
    tls_context = {};  // static destructors are not part of the task, and may call block_on()
  }
};

/// glibc allocates to register the destructor of a `thread_local`, and ends the program if the allocation fails.
bool has_memory_for_sentinel() noexcept {
  // The size is also too large for malloc's per-thread cache, which glibc's calloc() does not use.
  constexpr std::size_t more_than_it_needs = 2048;
  void* volatile block = std::malloc(more_than_it_needs);
  const bool has_memory = block != nullptr;
  std::free(block);
  return has_memory;
}

}  // namespace

Override<bool> notice_exit() noexcept {
  if (!has_sentinel && has_memory_for_sentinel()) {
    static thread_local const ExitSentinel sentinel;
    has_sentinel = true;
  }
  return {is_own_thread, true};
}

bool own_thread_is_exiting() noexcept { return is_exiting; }

const Wakeable* exiting_task() noexcept { return task_in_exit; }

bool has_abandoned_tasks() noexcept { return tasks_are_abandoned; }

void note_abandoned_tasks() noexcept { tasks_are_abandoned = true; }

}  // namespace rouse::detail
