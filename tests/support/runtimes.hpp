// For tests that start a runtime.
#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <rouse/runtime/runtime.hpp>

namespace rouse::test {

inline std::string message_of(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::exception& exception) {
    return exception.what();
  }
}

/// Collects the exceptions that nobody awaited. Declare it before the runtime.
class Unhandled {
 public:
  ExceptionHandler handler() {
    return [this](const UnhandledException& unhandled) {
      const std::string task = unhandled.task_name.empty() ? "" : std::string(unhandled.task_name) + ": ";
      const std::lock_guard guard(mutex_);
      messages_.push_back(task + message_of(unhandled.exception));
    };
  }

  /// Each message is the exception's `what()`, after "NAME: " if its task has a name.
  std::vector<std::string> messages() const {
    const std::lock_guard guard(mutex_);
    return messages_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> messages_;
};

/// Runs `test` on fresh runtimes of 1, 2 and 4 workers. An unhandled exception fails the test.
inline void on_each_runtime(const std::function<void(Runtime&)>& test) {
  for (const std::size_t workers : {1, 2, 4}) {
    CAPTURE(workers);
    Unhandled unhandled;
    {
      Runtime runtime({.workers = workers, .on_unhandled_exception = unhandled.handler()});
      test(runtime);
    }
    for (const std::string& message : unhandled.messages()) FAIL_CHECK("unhandled exception: ", message.c_str());
  }
}

/// Blocks this thread until `condition` holds. Use it for a condition that no latch can signal. Only the watchdog
/// limits the wait.
inline void eventually(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace rouse::test
