// A hierarchical timer wheel. It has no lock and no clock: its owner supplies both.
//
// Think of a deadline's tick as a number in base 64. An entry is on the level of the highest digit in which it differs
// from the wheel's position, in the slot that this digit names. So the first slot in use on the lowest level in use
// holds the next deadline. When that is due the position moves there, and the slot's entries are sifted: each fires or
// goes to a lower level.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

class Wheel {
 public:
  /// A tick is 2^14 ns, or 16 µs. It groups entries, and does not round their deadlines.
  static constexpr unsigned tick_bits = 14;

  /// O(1). `now` must not be later than the `now` of the next `take_due`.
  void insert(TimerEntry& entry, Clock::time_point now) noexcept;
  /// O(1).
  void remove(TimerEntry& entry) noexcept;

  /// Removes an entry whose deadline is not after `now`, in the order of their ticks. Looking at an entry uses one of
  /// `steps`, which bounds the time under the owner's lock. Null if nothing is due or the steps ran out.
  TimerEntry* take_due(Clock::time_point now, std::size_t& steps) noexcept;

  /// No entry is due before this. It is exact but for entries that were removed, and is the end of time for none.
  Clock::time_point next_deadline() const noexcept;

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr std::size_t slots_per_level = std::size_t{1} << digit_bits;
  /// Enough for any time point, so there is no overflow list and no wrap-around.
  static constexpr std::size_t levels = (63 - tick_bits + digit_bits - 1) / digit_bits;

  struct Slot {
    List<TimerEntry> entries;
    Clock::time_point earliest;
  };

  void place(TimerEntry& entry) noexcept;
  void catch_up(std::uint64_t tick) noexcept;
  void mark_empty(std::size_t slot) noexcept;
  /// Some slot must be in use.
  std::size_t first_slot() const noexcept;

  std::uint64_t position_ = 0;
  std::uint32_t levels_in_use_ = 0;
  List<TimerEntry> sifting_;
  std::array<std::uint64_t, levels> slots_in_use_{};
  std::array<Slot, levels * slots_per_level> slots_{};
};

}  // namespace rouse::detail
