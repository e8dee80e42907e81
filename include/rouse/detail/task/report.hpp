// Passes an exception that nobody can await to an `ExceptionHandler`.
#pragma once

#include <exception>
#include <functional>

#include <rouse/detail/thread/report_here.hpp>

namespace rouse {
struct UnhandledException;
}  // namespace rouse

namespace rouse::detail {

/// Calls `handler`, or the default handler if `handler` is empty. An exception that the handler throws is printed.
void report(const std::function<void(const UnhandledException&)>& handler,
            const UnhandledException& unhandled) noexcept;

class TaskHeader;

/// Reports to the current runtime's handler, in the name of `task`, which may be null.
void report_for(const TaskHeader* task, std::exception_ptr exception) noexcept;

}  // namespace rouse::detail
