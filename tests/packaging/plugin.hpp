// Two shared libraries are built from plugin.cpp, with hidden visibility, and host.cpp uses both.
#pragma once

#include <rouse/detail/thread/thread_context.hpp>
#include <rouse/rouse.hpp>

struct Sighting {
  const void* scheduler;
  const void* task;
  const int* local;
  const std::error_category* category;
  int from_child;

  bool operator==(const Sighting&) const = default;
};

/// On a fiber.
inline Sighting look_around(const rouse::TaskLocal<int>& local) {
  const auto never = rouse::wait(rouse::timeout(std::chrono::milliseconds(1), rouse::sleep(std::chrono::hours(1))));
  const int from_child = rouse::wait(rouse::spawn(rouse::fiber([] { return 7; })));
  return {&rouse::current_spawner().scheduler(), rouse::detail::thread_context().poll.task, local.get(),
          &never.error().category(), from_child};
}

[[gnu::visibility("default")]] Sighting first_plugin(const rouse::TaskLocal<int>& local);
[[gnu::visibility("default")]] Sighting second_plugin(const rouse::TaskLocal<int>& local);
