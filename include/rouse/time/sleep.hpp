#pragma once

#include <optional>
#include <type_traits>

#include <rouse/core/future.hpp>
#include <rouse/detail/time/timers.hpp>
#include <rouse/time/clock.hpp>

namespace rouse {
namespace detail {
template <class F>
class Timeout;
}

/// A future that is ready at its deadline, and never before. The future stays ready until it is reset.
///
/// Cancel safety: a cancelled sleep has no effect.
class [[nodiscard("a future does nothing until it is awaited or spawned")]] Sleep {
 public:
  explicit Sleep(Duration length) noexcept : counts_from_first_poll_(true) {
    entry_.deadline = Clock::time_point(length.get());
  }
  explicit Sleep(Deadline deadline) noexcept { entry_.deadline = deadline.get(); }

  Sleep(Sleep&& other) noexcept { take_over(other); }
  Sleep& operator=(Sleep&& other) noexcept {
    if (this != &other) {
      stop();
      take_over(other);
    }
    return *this;
  }
  ~Sleep() { stop(); }

  Poll<void> poll(Context& cx);

  /// Moves the deadline, whether or not the old deadline has passed. A task that is waiting goes on waiting, for the
  /// new deadline. Like `poll`, `reset` must not be called from two threads at once.
  void reset(Duration from_now) noexcept { reset(from_now.after(Clock::now())); }
  void reset(Deadline deadline) noexcept;

  /// The deadline. A sleep that has not begun to count gives the deadline that it would have if it began now.
  Clock::time_point deadline() const noexcept;

  void describe(Inspector& inspector) const { inspector.waits_for("a timer"); }

 private:
  template <class F>
  friend class detail::Timeout;

  /// Makes the relative deadline absolute, and returns the time.
  Clock::time_point start() noexcept;
  /// Returns true if the deadline has passed. Otherwise arms the timer, so that `waker` is called at the deadline.
  bool check(const Waker& waker);
  /// `check` for a sleep that has just been started, at `now`, and so is not armed.
  bool check_first(const Waker& waker, Clock::time_point now) {
    if (now >= entry_.deadline) return true;
    arm(waker, now);
    return false;
  }
  void arm(const Waker& waker, Clock::time_point now);

  void stop() noexcept {
    if (armed_in_) disarm();
  }
  Waker disarm() noexcept;

  void take_over(Sleep& other) noexcept {
    entry_.deadline = other.entry_.deadline;
    counts_from_first_poll_ = other.counts_from_first_poll_;
    if (other.armed_in_) [[unlikely]]
      take_over_timer(other, other.entry_.deadline);
  }
  /// Disarms the timer of `other`, which may be this sleep, and arms this sleep's timer with the same waker.
  void take_over_timer(Sleep& other, Clock::time_point deadline) noexcept;

  detail::Timers* armed_in_ = nullptr;              ///< Null unless the timer has been armed, and not disarmed since.
  [[no_unique_address]] detail::TimerEntry entry_;  // lets the flag below use the entry's padding
  bool counts_from_first_poll_ = false;  ///< While this is set, `entry_.deadline` holds the length of the sleep.
};

/// Waits until `length` has passed since the first poll.
///
/// Errors: none.
///
/// Cancel safety: a cancelled call has no effect.
inline Sleep sleep(Duration length) noexcept { return Sleep(length); }

// This overload avoids the temporary `Duration` that g++ would keep in the caller's frame.
template <class Rep, class Period>
Sleep sleep(std::chrono::duration<Rep, Period> length) {
  return Sleep(Duration(length));
}

/// Write a unit, as in `sleep(1s)`. Without this deleted overload, `using namespace rouse; sleep(1)` would block in
/// POSIX's `sleep`.
template <class Number>
  requires std::is_arithmetic_v<Number>
void sleep(Number) = delete;
// For an `unsigned`, POSIX's function would win over a template. This overload makes the call ambiguous.
void sleep(unsigned) = delete;

/// Waits until `deadline` has passed.
///
/// Errors: none.
///
/// Cancel safety: a cancelled call has no effect.
inline Sleep sleep_until(Deadline deadline) noexcept { return Sleep(deadline); }

}  // namespace rouse
