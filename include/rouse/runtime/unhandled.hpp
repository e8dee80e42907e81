#pragma once

#include <exception>
#include <functional>
#include <source_location>
#include <string_view>

namespace rouse {

/// An exception that nobody can await any more.
struct UnhandledException {
  std::exception_ptr exception;
  std::string_view task_name;  ///< Empty if it has none. Valid only during the call.
  std::source_location spawned_at;
};

/// It may be called from several threads at once, and after the runtime is gone, by a handle that is dropped then.
using ExceptionHandler = std::function<void(const UnhandledException&)>;

/// The default handler: one line on stderr.
void print_unhandled_exception(const UnhandledException& unhandled) noexcept;

namespace detail {

/// An empty handler stands for the default one. What a handler throws is printed.
void report(const ExceptionHandler& handler, const UnhandledException& unhandled) noexcept;

class TaskHeader;

/// Reports to the current runtime's handler, in the name of `task`, which may be null.
void report_for(const TaskHeader* task, std::exception_ptr exception) noexcept;

/// Reports to the current runtime's handler, in the name of the current task.
void report_here(std::exception_ptr exception) noexcept;

}  // namespace detail
}  // namespace rouse
