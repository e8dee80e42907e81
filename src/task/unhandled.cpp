#include <rouse/runtime/unhandled.hpp>

#include <cstdio>
#include <utility>

#include <rouse/detail/task/scheduler.hpp>
#include <rouse/detail/task/task_header.hpp>
#include <rouse/detail/thread/thread_context.hpp>

namespace rouse {

void print_unhandled_exception(const UnhandledException& unhandled) noexcept {
  const auto print = [&](const char* what) {
    const std::string_view name = unhandled.task_name;
    std::fprintf(stderr, "rouse: unhandled exception in task %.*s%sspawned at %s:%u: %s\n",
                 static_cast<int>(name.size()), name.empty() ? "" : name.data(), name.empty() ? "" : ", ",
                 unhandled.spawned_at.file_name(), unhandled.spawned_at.line(), what);
  };
  try {
    std::rethrow_exception(unhandled.exception);
  } catch (const std::exception& exception) {
    print(exception.what());
  } catch (...) {
    print("not a std::exception");
  }
}

namespace detail {

void report(const ExceptionHandler& handler, const UnhandledException& unhandled) noexcept {
  if (!handler) return print_unhandled_exception(unhandled);
  try {
    handler(unhandled);
  } catch (...) {
    print_unhandled_exception(unhandled);
    UnhandledException from_handler = unhandled;
    from_handler.exception = std::current_exception();
    if (from_handler.exception != unhandled.exception) print_unhandled_exception(from_handler);
  }
}

void report_here(std::exception_ptr exception) noexcept {
  report_for(static_cast<const TaskHeader*>(thread_context().poll.task), std::move(exception));
}

void report_for(const TaskHeader* task, std::exception_ptr exception) noexcept {
  const ThreadContext& here = thread_context();
  const UnhandledException unhandled{.exception = std::move(exception),
                                     .task_name = task ? task->name() : std::string_view(),
                                     .spawned_at = task ? task->spawned_at : std::source_location()};
  if (here.services.scheduler) return here.services.scheduler->report(unhandled);
  print_unhandled_exception(unhandled);
}

}  // namespace detail
}  // namespace rouse
