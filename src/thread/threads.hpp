// How the library starts and joins its threads.
#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include <rouse/detail/core/atomics.hpp>

#include "thread/thread_settings.hpp"

namespace rouse::detail {

/// Names the calling thread `name-suffix`. Linux keeps only 15 bytes, so a long `name` is cut and `suffix` stays whole.
void name_this_thread(std::string_view name, std::string_view suffix) noexcept;

/// Starts a thread that has the given settings, whichever thread is the caller.
std::thread start_thread(const ThreadSettings& settings, std::function<void()> body);

/// Starts a thread that the program does not know of. The thread blocks every signal but those of its own faults, so
/// that it takes no signal that the program means to handle or wait for elsewhere.
std::thread start_service_thread(std::function<void()> body,
                                 const ThreadSettings& settings = ThreadSettings::of_process());

/// A function that makes a call on another thread, waits for the call, and throws what the call threw.
using RunElsewhere = std::function<void(const std::function<void()>&)>;
/// Makes the calling thread start its threads through `*delegate` from now on, whenever that function is not empty. A
/// thread whose priority has been lowered needs a delegate, because the threads that it started itself could not raise
/// their priority again.
void start_threads_through(const RunElsewhere* delegate) noexcept;
/// Calls `start`, which starts a thread or a process, through the calling thread's delegate, or else on this thread.
void start_at_original_priority(const std::function<void()>& start);

/// Joins `thread` if it is joinable. A process that is exiting passes a deadline. The function then gives up at the
/// deadline, and does nothing if `thread` is the calling thread. After a call with a deadline, `thread` must never be
/// destroyed.
void join_thread(std::thread& thread, WakeTime deadline) noexcept;

}  // namespace rouse::detail
