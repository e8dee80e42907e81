#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <variant>

#include <rouse/detail/time/timers.hpp>

#include "sim/dice.hpp"

namespace rouse::detail {

/// Virtual time, and what is due in it. The seed orders what is due at the same instant.
class Timeline {
 public:
  explicit Timeline(Dice dice) noexcept : dice_(dice) {}

  /// The timers of whichever simulation the calling thread runs. A `Sleep` may outlive that, and still point here.
  static Timers& timers() noexcept;

  Clock::time_point now() const noexcept { return now_; }
  void post(Clock::time_point time, std::function<void()> action);

  /// False if nothing will ever be due.
  bool jump_to_next() noexcept;
  void advance(Duration length) noexcept { now_ = length.after(now_); }
  void fire_due();
  /// Wakes every timer, and drops every action, later ones too.
  void end();

 private:
  class Facade;
  using Key = std::pair<Clock::time_point, std::uint16_t>;

  void fire_first();
  static void fire(TimerEntry& entry) noexcept;

  Dice dice_;
  /// Not zero, so that code may look back some way.
  Clock::time_point now_{std::chrono::days(365)};
  std::multimap<Key, std::variant<TimerEntry*, std::function<void()>>> due_;
  List<TimerEntry> just_set_;  ///< Setting a timer must not fail, so `fire_due` moves it to the map.
  bool has_ended_ = false;
};

}  // namespace rouse::detail
