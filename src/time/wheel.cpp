#include "time/wheel.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <rouse/detail/core/assertion.hpp>

namespace rouse::detail {
namespace {

std::uint64_t tick_of(Clock::time_point time) noexcept {
  return static_cast<std::uint64_t>(time.time_since_epoch().count()) >> Wheel::tick_bits;
}

}  // namespace

void Wheel::insert(TimerEntry& entry, Clock::time_point now) noexcept {
  if (tick_of(now) > position_) catch_up(tick_of(now));
  place(entry);
}

// Moves the position forward to `tick`, because a position near the present spreads new entries over the low levels.
// The position stays where it is if the move would reach the first slot in use.
void Wheel::catch_up(std::uint64_t tick) noexcept {
  ROUSE_ASSERT(tick > position_, "the wheel's position never goes back");
  if (!cascading_.is_empty()) return;
  if (words_in_use_ != 0) {
    const std::size_t first = first_slot();
    const std::size_t shift = first / slots_per_level * digit_bits;
    const std::uint64_t slot_start =
        ((position_ >> shift) / slots_per_level * slots_per_level + first % slots_per_level) << shift;
    if (tick >= slot_start) return;
  }
  position_ = tick;
}

void Wheel::place(TimerEntry& entry) noexcept {
  ROUSE_ASSERT(!entry.is_linked(), "a timer entry is in at most one slot");
  const std::uint64_t tick = std::max(tick_of(entry.deadline), position_);
  const std::size_t level = (std::bit_width((tick ^ position_) | 1) - 1) / digit_bits;
  const std::size_t digit = (tick >> (level * digit_bits)) % slots_per_level;
  entry.slot = static_cast<std::uint16_t>(level * slots_per_level + digit);

  Slot& slot = slots_[entry.slot];
  if (slot.entries.is_empty()) {
    slot.earliest = entry.deadline;
    slots_in_use_[entry.slot / bits_per_word] |= std::uint64_t{1} << entry.slot % bits_per_word;
    words_in_use_ |= 1U << entry.slot / bits_per_word;
  }
  slot.earliest = std::min(slot.earliest, entry.deadline);
  slot.entries.push_back(entry);
}

void Wheel::remove(TimerEntry& entry) noexcept {
  ROUSE_ASSERT(entry.is_linked(), "only an entry that is in the wheel is removed");
  if (prefetched_ == &entry) prefetched_ = nullptr;
  // A cascading entry still names its old slot. Removing the entry through that slot's list is right all the same,
  // because a list object changes only when its front is removed.
  if (cascading_.front() == &entry) return cascading_.remove(entry);
  List<TimerEntry>& entries = slots_[entry.slot].entries;
  entries.remove(entry);
  if (entries.is_empty()) mark_empty(entry.slot);
}

TimerEntry* Wheel::take_due(Clock::time_point now, std::size_t& steps) noexcept {
  for (; steps > 0; --steps) {
    if (cascading_.is_empty()) {
      if (words_in_use_ == 0) break;
      const std::size_t first = first_slot();
      Slot& slot = slots_[first];
      ROUSE_ASSERT(!slot.entries.is_empty(), "a slot that is marked as in use has an entry");
      if (slot.earliest > now) break;
      position_ = std::max(position_, tick_of(slot.earliest));
      cascading_ = std::exchange(slot.entries, {});
      prefetched_ = cascading_.front()->previous;
      mark_empty(first);
    }
    prefetch_another();
    TimerEntry& entry = *cascading_.pop_front();
    if (entry.deadline <= now && tick_of(entry.deadline) <= position_) {
      --steps;
      return &entry;
    }
    place(entry);
  }
  return nullptr;
}

void Wheel::prefetch_another() noexcept {
  if (prefetched_ == nullptr) return;
  const TimerEntry* front = cascading_.front();
  prefetched_ = prefetched_ == front || prefetched_->previous == front ? nullptr : prefetched_->previous;
  __builtin_prefetch(prefetched_, 1);
}

Clock::time_point Wheel::next_deadline() const noexcept {
  if (!cascading_.is_empty()) return Clock::time_point{};
  return words_in_use_ == 0 ? Clock::time_point::max() : slots_[first_slot()].earliest;
}

void Wheel::mark_empty(std::size_t slot) noexcept {
  const std::size_t word = slot / bits_per_word;
  slots_in_use_[word] &= ~(std::uint64_t{1} << slot % bits_per_word);
  if (slots_in_use_[word] == 0) words_in_use_ &= ~(1U << word);
}

std::size_t Wheel::first_slot() const noexcept {
  ROUSE_ASSERT(words_in_use_ != 0, "only a wheel with entries has a first slot");
  const auto word = static_cast<std::size_t>(std::countr_zero(words_in_use_));
  const std::size_t slot = word * bits_per_word + static_cast<std::size_t>(std::countr_zero(slots_in_use_[word]));
  ROUSE_ASSERT(slot % slots_per_level >= (position_ >> (slot / slots_per_level * digit_bits)) % slots_per_level,
               "the position never passes a slot in use");
  return slot;
}

}  // namespace rouse::detail
