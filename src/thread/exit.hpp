// How the library learns that users' code has called `exit()` on one of the library's own threads. Static objects are
// then destroyed on that thread, in the middle of a task or a call that will never end, so they must not wait for it.
#pragma once

#include <functional>

namespace rouse::detail {

class Wakeable;

/// Runs the whole work of one of the library's threads.
void run_noticing_exit(const std::function<void()>& body);

/// True if this is one of the library's threads, and it is inside `exit()`.
bool own_thread_is_exiting() noexcept;
/// The task that has called `exit()` on this thread, or null.
const Wakeable* exiting_task() noexcept;

/// True once the process has tasks that will never be drained: one of its own threads has called `exit()`, or it is
/// the child of a `fork()` from a process with a runtime. Their futures go on waiting, even on objects that are gone.
bool has_abandoned_tasks() noexcept;
void note_abandoned_tasks() noexcept;

}  // namespace rouse::detail
