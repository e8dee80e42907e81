#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <variant>
#include <vector>

#include <rouse/detail/time/timers.hpp>

#include "sim/address_map.hpp"
#include "sim/host_clock.hpp"
#include "sim/random_generator.hpp"

namespace rouse::detail {

/// The number of a host in its simulation. It fits in a `TimerEntry::slot`.
using HostIndex = std::uint16_t;

/// A simulation's virtual time and its hosts' clocks, with the timers and the actions that are due in the future. The
/// seed decides the order of those that are due at the same instant. Only the simulation's thread touches the queue.
class EventQueue {
 public:
  explicit EventQueue(RandomGenerator random) noexcept : random_(random) {}

  /// The timers of whichever simulation the calling thread runs. The object is static, because a `Sleep` may outlive
  /// its simulation and still point to the object.
  static Timers& timers() noexcept;

  /// The true time, which a host's clock may differ from.
  Clock::time_point now() const noexcept { return now_; }
  Clock::duration elapsed() const noexcept { return now_ - start; }
  /// Has `action` run at the true time `time`.
  void post(Clock::time_point time, std::function<void()> action);

  /// Gives the host a clock that shows the true time.
  void add_clock(HostIndex host) { clocks_.resize(host + 1U); }
  const HostClock& clock(HostIndex host) const noexcept { return clocks_[host]; }
  /// The host's timers stay due at the same readings of its clock.
  void set_clock(HostIndex host, Clock::time_point reading, double drift) noexcept;

  /// Moves the time forward to the next timer or action. Returns false if nothing will ever be due.
  bool jump_to_next() noexcept;
  void advance(Duration length) noexcept { now_ = length.after(now_); }
  void fire_due();
  /// Fires every timer, and drops every action. Actions that are posted afterwards are dropped too.
  void end();

 private:
  class CurrentTimers;
  using Key = std::pair<Clock::time_point, std::uint16_t>;  ///< A true time, and a random number that breaks ties.
  using Item = std::variant<TimerEntry*, std::function<void()>>;
  using Due = std::multimap<Key, Item, std::less<>, PoolAllocator<std::pair<const Key, Item>>>;

  /// The time does not start at zero, so that code may subtract a duration from it.
  static constexpr Clock::time_point start{std::chrono::days(365)};

  Key key_at(Clock::time_point time) noexcept { return {time, static_cast<std::uint16_t>(random_.bits())}; }
  void fire_first();
  static void fire(TimerEntry& entry) noexcept;

  RandomGenerator random_;
  Clock::time_point now_ = start;
  std::vector<HostClock> clocks_;
  Due due_;
  AddressMap<TimerEntry, Due::iterator> places_;
  /// Arming a timer must not fail, so it cannot allocate. New timers wait in this list until `fire_due` moves them to
  /// the map.
  List<TimerEntry> new_timers_;
  bool has_ended_ = false;
};

}  // namespace rouse::detail
