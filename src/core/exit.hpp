// How the library learns that users' code has called `exit()` on one of the library's own threads. Static objects are
// then destroyed on that thread, in the middle of a task or a call that will never end, so they must not wait for it.
#pragma once

#include <functional>

namespace rouse::detail {

/// Runs the whole work of one of the library's threads.
void run_noticing_exit(const std::function<void()>& body);

/// True if this is one of the library's threads, and it is inside `exit()`.
bool own_thread_is_exiting() noexcept;

}  // namespace rouse::detail
