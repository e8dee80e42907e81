// How the library starts and joins its threads.
#pragma once

#include <functional>
#include <string_view>
#include <thread>

#include <rouse/detail/core/atomics.hpp>

#include "thread/thread_settings.hpp"

namespace rouse::detail {

/// Calls it `name-suffix`. Linux keeps 15 bytes. A long `name` is cut, so that `suffix` stays.
void name_this_thread(std::string_view name, std::string_view suffix) noexcept;

/// Starts a thread that has these settings, whichever thread calls this.
std::thread start_thread(const ThreadSettings& settings, std::function<void()> body);

/// The same for a thread that the program does not know of. It blocks every signal but those of its own faults, so
/// that it takes none that the program means to handle or wait for elsewhere.
std::thread start_service_thread(std::function<void()> body,
                                 const ThreadSettings& settings = ThreadSettings::of_process());

/// Makes a call on another thread, waits for it, and throws what it threw.
using RunElsewhere = std::function<void(const std::function<void()>&)>;
/// For a thread whose priority has been lowered: the threads that it started could not raise theirs again. From now on
/// they are started by way of `*starter`, whenever that is not empty.
void start_threads_through(const RunElsewhere* starter) noexcept;

/// Joins it, if it is joinable. With a deadline, which is for a process that is exiting, it gives up then, and passes
/// over the calling thread. The object must not be destroyed afterwards in that case.
void join_thread(std::thread& thread, WakeTime deadline) noexcept;

}  // namespace rouse::detail
