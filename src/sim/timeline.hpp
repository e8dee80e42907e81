#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <variant>

#include <rouse/detail/time/timers.hpp>

#include "sim/random_generator.hpp"

namespace rouse::detail {

/// A simulation's virtual time, with the timers and the network's actions that are due in the future. The seed decides
/// the order of those that are due at the same instant. Only the simulation's thread touches the timeline.
class Timeline {
 public:
  explicit Timeline(RandomGenerator random) noexcept : random_(random) {}

  /// The timers of whichever simulation the calling thread runs. The object is static, because a `Sleep` may outlive
  /// its simulation and still point to the object.
  static Timers& timers() noexcept;

  Clock::time_point now() const noexcept { return now_; }
  /// Has `action` run at `time`.
  void post(Clock::time_point time, std::function<void()> action);

  /// Moves the time forward to the next timer or action. Returns false if nothing will ever be due.
  bool jump_to_next() noexcept;
  void advance(Duration length) noexcept { now_ = length.after(now_); }
  void fire_due();
  /// Fires every timer, and drops every action. Actions that are posted afterwards are dropped too.
  void end();

 private:
  class CurrentTimers;
  using Key = std::pair<Clock::time_point, std::uint16_t>;  ///< A time, and a random number that breaks ties.

  void fire_first();
  static void fire(TimerEntry& entry) noexcept;

  RandomGenerator random_;
  /// The time does not start at zero, so that code may subtract a duration from it.
  Clock::time_point now_{std::chrono::days(365)};
  std::multimap<Key, std::variant<TimerEntry*, std::function<void()>>> due_;
  /// Arming a timer must not fail, so it cannot allocate. New timers wait in this list until `fire_due` moves them to
  /// the map.
  List<TimerEntry> new_timers_;
  bool has_ended_ = false;
};

}  // namespace rouse::detail
