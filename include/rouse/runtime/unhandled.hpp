#pragma once

#include <exception>
#include <functional>
#include <source_location>
#include <string_view>

#include <rouse/detail/task/report.hpp>

namespace rouse {

/// An exception that nobody can await any more.
struct UnhandledException {
  std::exception_ptr exception;
  std::string_view task_name;  ///< Empty if the task has no name. Valid only during the handler's call.
  std::source_location spawned_at;
};

/// Receives the exceptions that nobody can await. A handler may be called from several threads at once. It may also be
/// called after the runtime is gone, by a handle that is dropped then.
using ExceptionHandler = std::function<void(const UnhandledException&)>;

/// The default handler, which prints one line on stderr.
void print_unhandled_exception(const UnhandledException& unhandled) noexcept;

}  // namespace rouse
