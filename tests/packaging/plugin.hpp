// Two shared libraries are built from plugin.cpp, with hidden visibility, and host.cpp uses both.
#pragma once

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/rouse.hpp>

struct LibraryState {
  const void* scheduler;
  const void* task;
  const int* local;
  const std::error_category* category;
  int from_child;

  bool operator==(const LibraryState&) const = default;
};

/// Records the library's state as the calling shared object sees it. Call this on a fiber.
inline LibraryState read_library_state(const rouse::TaskLocal<int>& local) {
  const auto never = rouse::wait(rouse::timeout(std::chrono::milliseconds(1), rouse::sleep(std::chrono::hours(1))));
  const int from_child = rouse::wait(rouse::spawn(rouse::fiber([] { return 7; })));
  return {&rouse::current_spawner().scheduler(), rouse::detail::thread_context().poll.task, local.get(),
          &never.error().category(), from_child};
}

[[gnu::visibility("default")]] LibraryState first_plugin(const rouse::TaskLocal<int>& local);
[[gnu::visibility("default")]] LibraryState second_plugin(const rouse::TaskLocal<int>& local);
