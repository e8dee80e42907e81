#include "time/wheel.hpp"

#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <iterator>
#include <map>
#include <utility>
#include <vector>

#ifndef ROUSE_WITHOUT_RAPIDCHECK
namespace rouse::test {
namespace {

using detail::TimerEntry;
using detail::Wheel;

/// Applies each step to a wheel and to a sorted list. The list says what the wheel must do.
class Comparison {
 public:
  /// The bits of `word` choose a step and its size, so that RapidCheck can shrink a plain list of numbers.
  void apply(std::uint64_t word) {
    const std::uint64_t step = take(word, 8);
    // Lengths are spread evenly over the powers of two, so that every level is used.
    const std::uint64_t bits = take(word, step < 4 ? 64 : 56);
    const Clock::duration length((word * 0x9e3779b97f4a7c15 >> 1) >> (63 - bits));
    if (step < 2) insert(Duration(length).after(now_));
    if (step == 2) insert_cluster(length);
    if (step == 3) insert(now_ - std::min(length, now_.time_since_epoch()));
    if (step == 4) remove(word);
    if (step == 5 || step == 6) now_ = Duration(length).after(now_);
    if (step == 6) take_due(1 + word % 4);  // stops in the middle of a cascade
    if (step == 7) advance_to_next_deadline();
    RC_ASSERT(wheel_.next_deadline() <= first_deadline());
  }

  void finish() {
    now_ = Clock::time_point::max();
    take_all_due();
    RC_ASSERT(sorted_.empty());
    RC_ASSERT(wheel_.next_deadline() == Clock::time_point::max());
  }

 private:
  static std::uint64_t take(std::uint64_t& word, std::uint64_t choices) {
    return std::exchange(word, word / choices) % choices;
  }

  static std::int64_t tick_of(Clock::time_point time) { return time.time_since_epoch().count() >> Wheel::tick_bits; }

  Clock::time_point first_deadline() const {
    return sorted_.empty() ? Clock::time_point::max() : sorted_.begin()->first;
  }

  void insert(Clock::time_point deadline) {
    TimerEntry& entry = entries_.emplace_back();
    entry.deadline = deadline;
    wheel_.insert(entry, now_);
    sorted_.emplace(deadline, &entry);
    if (deadline < now_) ordered_from_ = now_;
  }

  /// Inserts entries that mostly share a slot, with the latest deadline first.
  void insert_cluster(Clock::duration length) {
    for (int i = 0; i < 6; ++i) insert(Duration(length - length / 512 * i).after(now_));
  }

  void remove(std::uint64_t choice) {
    if (sorted_.empty()) return;
    const auto chosen = std::next(sorted_.begin(), static_cast<std::ptrdiff_t>(choice % sorted_.size()));
    wheel_.remove(*chosen->second);
    sorted_.erase(chosen);
  }

  /// Takes the due entries, and returns how many of `steps` are left.
  std::size_t take_due(std::size_t steps) {
    while (TimerEntry* entry = wheel_.take_due(now_, steps)) {
      RC_ASSERT(entry->deadline <= now_);
      if (entry->deadline > ordered_from_) RC_ASSERT(tick_of(entry->deadline) <= tick_of(next_in_order()));
      RC_ASSERT(std::erase_if(sorted_, [&](const auto& item) { return item.second == entry; }) == 1U);
    }
    return steps;
  }

  Clock::time_point next_in_order() const { return sorted_.upper_bound(ordered_from_)->first; }

  void take_all_due() {
    RC_ASSERT(take_due(1'000'000) > 0U);
    RC_ASSERT(sorted_.empty() || first_deadline() > now_);
  }

  /// Does what the timer thread does. That thread would spin if the next deadline were not in the future afterwards.
  void advance_to_next_deadline() {
    if (wheel_.next_deadline() > now_ + longest_sleep) return;
    now_ = std::max(now_, wheel_.next_deadline());
    take_all_due();
    RC_ASSERT(wheel_.next_deadline() > now_);
  }

  /// This limit keeps the clock well short of the end of time.
  static constexpr Clock::duration longest_sleep{std::int64_t{1} << 55};

  Wheel wheel_;
  std::multimap<Clock::time_point, TimerEntry*> sorted_;
  std::deque<TimerEntry> entries_;
  Clock::time_point now_;
  /// The order is checked only for later deadlines, since an entry that is overdue when inserted may fire out of order.
  Clock::time_point ordered_from_;
};

TEST_CASE("the wheel fires what a sorted list would: nothing early, nothing missed, in the order of ticks") {
  CHECK(rc::check([] {
    Comparison comparison;
    const auto any_word = rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>());
    for (const std::uint64_t word : *rc::gen::container<std::vector<std::uint64_t>>(any_word)) comparison.apply(word);
    comparison.finish();
  }));
}

}  // namespace
}  // namespace rouse::test
#endif
