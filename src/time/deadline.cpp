#include <rouse/time/deadline.hpp>

#include <algorithm>

#include <rouse/detail/thread/thread_context.hpp>

namespace rouse {

std::optional<Clock::time_point> current_deadline() noexcept {
  const std::int64_t deadline = detail::thread_context().poll.deadline;
  if (deadline == detail::no_deadline) return std::nullopt;
  return Clock::time_point(Clock::duration(deadline));
}

std::optional<Clock::duration> time_left() noexcept {
  const std::optional<Clock::time_point> deadline = current_deadline();
  if (!deadline) return std::nullopt;
  return std::max(*deadline - Clock::now(), Clock::duration::zero());
}

}  // namespace rouse
