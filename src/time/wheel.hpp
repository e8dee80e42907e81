// A hierarchical timer wheel. The wheel has no lock and no clock: its owner supplies both.
//
// Think of a deadline's tick as a number in base 256. An entry is on the level of the highest digit in which its tick
// differs from the wheel's position, in the slot that this digit names. So the first slot in use on the lowest level in
// use holds the next deadline. When that deadline is due, the position moves to it, and the slot's entries cascade:
// each entry either fires or is placed again, on a lower level unless it is on the lowest already.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <rouse/detail/core/list.hpp>
#include <rouse/detail/time/timers.hpp>

namespace rouse::detail {

class Wheel {
 public:
  /// A tick is 2^14 ns, or 16 µs. Ticks group the entries, and do not round their deadlines.
  static constexpr unsigned tick_bits = 14;

  /// Takes constant time. `now` must not be later than the `now` of the next `take_due`.
  void insert(TimerEntry& entry, Clock::time_point now) noexcept;
  /// Takes constant time.
  void remove(TimerEntry& entry) noexcept;

  /// Removes and returns an entry whose deadline is not after `now`. Entries come in the order of their ticks. Looking
  /// at an entry uses one of `steps`, which bounds the time under the owner's lock. Returns null if no entry is due, or
  /// if the steps ran out.
  TimerEntry* take_due(Clock::time_point now, std::size_t& steps) noexcept;

  /// No entry is due before this time. The time may be too early after a `remove` or during a cascade, and is otherwise
  /// exact. An empty wheel gives `Clock::time_point::max()`.
  Clock::time_point next_deadline() const noexcept;

 private:
  /// Each cascade costs a cache miss for each entry. With levels this wide, most timers under a second cascade once.
  static constexpr unsigned digit_bits = 8;
  static constexpr std::size_t slots_per_level = std::size_t{1} << digit_bits;
  /// These levels cover every time point, so there is no overflow list and no wrap-around.
  static constexpr std::size_t levels = (63 - tick_bits + digit_bits - 1) / digit_bits;

  static constexpr std::size_t bits_per_word = 64;

  struct Slot {
    List<TimerEntry> entries;
    Clock::time_point earliest;  ///< The earliest deadline that was placed here since the slot was last empty.
  };

  void place(TimerEntry& entry) noexcept;
  void catch_up(std::uint64_t tick) noexcept;
  void prefetch_another() noexcept;
  void mark_empty(std::size_t slot) noexcept;
  /// The index of the slot that holds the next deadline. Some slot must be in use.
  std::size_t first_slot() const noexcept;

  std::uint64_t position_ = 0;      ///< The tick that the wheel has reached.
  std::uint32_t words_in_use_ = 0;  ///< One bit for each word of `slots_in_use_` that is not zero.
  List<TimerEntry> cascading_;      ///< The entries of a due slot that `take_due` has not looked at yet.
  /// Walks `cascading_` backwards, only to bring the entries into the cache. Following a list is one cache miss after
  /// another, and this overlaps two of them. It is null once it has met the front.
  TimerEntry* prefetched_ = nullptr;
  /// One bit for each slot that has entries.
  std::array<std::uint64_t, levels * slots_per_level / bits_per_word> slots_in_use_{};
  std::array<Slot, levels * slots_per_level> slots_{};
};

}  // namespace rouse::detail
