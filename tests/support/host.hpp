// Stands in for a program's own event loop, around a `LocalRuntime`.
#pragma once

#include <poll.h>

#include <functional>
#include <future>
#include <thread>

#include <rouse/coro/task.hpp>
#include <rouse/runtime/local_runtime.hpp>

namespace rouse::test {

inline bool is_readable(int fd, int timeout_ms = 0) {
  pollfd question{fd, POLLIN, 0};
  return ::poll(&question, 1, timeout_ms) == 1;
}

/// Calls `run_ready` only when the runtime's descriptor is readable, so a lost wake-up is a hang.
inline void host_until(LocalRuntime& local, const std::function<bool()>& is_done) {
  while (!is_done()) {
    if (is_readable(local.fd(), -1)) local.run_ready();
  }
}

template <class T>
T host_until_end(LocalRuntime& local, JoinHandle<T> handle) {
  host_until(local, [&] { return handle.is_finished(); });
  return handle.take();
}

/// A thread that makes a `LocalRuntime`, and hosts it until this object is destroyed.
class HostThread {
 public:
  HostThread() = default;
  ~HostThread() {
    local_->spawn([this]() -> Task<> {
      is_done_ = true;
      co_return;
    });
  }

  LocalRuntime& local() const { return *local_; }

 private:
  bool is_done_ = false;
  std::promise<LocalRuntime*> made_;
  std::jthread thread_{[this] {
    LocalRuntime local;
    made_.set_value(&local);
    host_until(local, [&] { return is_done_; });
  }};
  LocalRuntime* local_ = made_.get_future().get();
};

}  // namespace rouse::test
