// The library's dealings with the process's threads.
#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <thread>

namespace rouse::detail {

/// Calls it `name-suffix`. Linux keeps 15 bytes. A long `name` is cut, so that `suffix` stays.
void name_this_thread(std::string_view name, std::string_view suffix);

/// Starts a thread with every signal blocked, so that none of the program's handlers runs on it.
std::thread start_service_thread(std::function<void()> body);

/// A small number that differs between threads, for spreading them over shards.
std::size_t thread_number() noexcept;

/// Changes in the child of a `fork()`, where no thread that was started earlier exists.
unsigned fork_generation() noexcept;

}  // namespace rouse::detail
