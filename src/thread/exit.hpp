// How the library learns that users' code has called `exit()` on one of the library's own threads. Static objects are
// then destroyed on that thread, in the middle of a task or a blocking call that will never end. Their destructors must
// not wait for that task or call.
#pragma once

#include <rouse/detail/core/override.hpp>

namespace rouse::detail {

class Wakeable;

/// The calling thread counts as one of the library's threads until the result is destroyed, so that a call of `exit()`
/// meanwhile is noticed. A thread that drives a `LocalRuntime` counts only while it does so.
[[nodiscard]] Override<bool> notice_exit() noexcept;

/// True if the calling thread is one of the library's threads, and is inside `exit()`.
bool own_thread_is_exiting() noexcept;
/// The task that has called `exit()` on this thread, or null.
const Wakeable* exiting_task() noexcept;

/// True once the process has tasks that will never be drained: either one of the library's threads has called `exit()`,
/// or the process is the child of a `fork()` from a process with a runtime. The futures of those tasks go on waiting,
/// even on objects that are gone.
bool has_abandoned_tasks() noexcept;
void note_abandoned_tasks() noexcept;

}  // namespace rouse::detail
