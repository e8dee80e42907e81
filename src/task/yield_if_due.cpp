#include <algorithm>
#include <chrono>

#include <rouse/runtime/yield_now.hpp>

#include "thread/tls_context.hpp"
#include "time/timer_thread.hpp"

namespace rouse {
namespace {

/// A yield and the tick that follows take under 1% of this time, and a request that waits for it is not delayed much.
constexpr std::chrono::nanoseconds time_until_due = std::chrono::microseconds(100);
/// The calls between two readings double while they take less than this time, up to the limit below.
constexpr std::chrono::nanoseconds quick_calls = std::chrono::microseconds(10);
constexpr int most_calls_between_readings = 128;

}  // namespace

// The function is not inlined, because a fiber may change threads between two calls.
[[gnu::noinline]] bool YieldIfDue::wake_if_due(Context& cx) noexcept {
  using detail::tls_context;
  // A simulation's clock stands still during a poll, so its budget, which the seed picks, stands for the time.
  if (tls_context.services.simulation != nullptr) return !cx.spend_budget();

  detail::PollState& poll = tls_context.poll;
  const std::int64_t now = detail::system_time().time_since_epoch().count();
  if (poll.calls_between_readings == 0) poll.first_reading = poll.last_reading = now;
  if (now - poll.first_reading >= time_until_due.count()) {
    // The task's other branches yield at their next calls too. Only a task's poll has a known start, so under any other
    // executor the time starts afresh here.
    if (poll.task == nullptr || tls_context.services.core == nullptr) poll.calls_between_readings = 0;
    // An earlier call may have cleared the monitor's flag, which the core needs too.
    if (tls_context.services.core != nullptr) poll.is_interrupted->store(true, std::memory_order_relaxed);
    cx.waker().wake_by_ref();
    return true;
  }
  const bool are_quick = now - std::exchange(poll.last_reading, now) < quick_calls.count();
  const int calls = are_quick ? std::clamp(2 * poll.calls_between_readings, 1, most_calls_between_readings) : 1;
  poll.calls_between_readings = static_cast<std::uint8_t>(calls);
  if (cx.poll_ != nullptr) cx.calls_until_reading_ = calls - 1;
  if (poll.is_interrupted->load(std::memory_order_relaxed))
    poll.is_interrupted->store(false, std::memory_order_relaxed);
  return false;
}

}  // namespace rouse
