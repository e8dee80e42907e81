#include "sim/timeline.hpp"

#include <algorithm>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {

/// Forwards each call to the timeline of the simulation that the calling thread runs.
class Timeline::CurrentTimers final : public Timers {
 public:
  Clock::time_point now() noexcept override { return current().now_; }

  void arm(TimerEntry& entry, Waker waker, Clock::time_point) noexcept override {
    ROUSE_ASSERT(!entry.is_linked(), "a timer is disarmed before it is armed again");
    Timeline& timeline = current();
    entry.waker = WakerAccess::detach(std::move(waker));
    entry.fired = false;
    entry.slot = static_cast<std::uint16_t>(timeline.random_.bits());
    timeline.new_timers_.push_back(entry);
  }

  Waker disarm(TimerEntry& entry) noexcept override {
    if (entry.fired) return {};
    if (entry.is_linked()) {
      current().new_timers_.remove(entry);
      return Waker(entry.waker);
    }
    auto& due = current().due_;
    const auto found = std::find_if(due.lower_bound(Key(entry.deadline, entry.slot)), due.end(), [&](const auto& item) {
      return item.second.index() == 0 && std::get<0>(item.second) == &entry;
    });
    ROUSE_ASSERT(found != due.end(), "an armed timer is either in the list of new timers or in the map");
    due.erase(found);
    return Waker(entry.waker);
  }

 private:
  static Timeline& current() noexcept {
    if (thread_context().services.simulation == nullptr) fatal("a timer of a simulation was used on another thread");
    return thread_context().services.simulation->timeline;
  }
};

Timers& Timeline::timers() noexcept {
  static constinit CurrentTimers forwarder;
  return forwarder;
}

void Timeline::post(Clock::time_point time, std::function<void()> action) {
  if (!has_ended_) due_.emplace(Key(time, static_cast<std::uint16_t>(random_.bits())), std::move(action));
}

bool Timeline::jump_to_next() noexcept {
  if (due_.empty() || due_.begin()->first.first == Clock::time_point::max()) return false;
  now_ = std::max(now_, due_.begin()->first.first);
  return true;
}

void Timeline::fire_due() {
  for (;; fire_first()) {
    while (TimerEntry* entry = new_timers_.front()) {
      due_.emplace(Key(entry->deadline, entry->slot), entry);
      new_timers_.remove(*entry);
    }
    if (due_.empty() || due_.begin()->first.first > now_) return;
  }
}

void Timeline::end() {
  has_ended_ = true;
  while (!new_timers_.is_empty() || !due_.empty())
    new_timers_.is_empty() ? fire_first() : fire(*new_timers_.pop_front());
}

void Timeline::fire(TimerEntry& entry) noexcept {
  ROUSE_ASSERT(!entry.fired, "a timer fires once each time it is armed");
  Waker waker(entry.waker);
  entry.fired = true;
  waker.wake();
}

void Timeline::fire_first() {
  const auto item = std::move(due_.extract(due_.begin()).mapped());
  if (TimerEntry* const* entry = std::get_if<TimerEntry*>(&item)) {
    fire(**entry);
  } else if (!has_ended_) {
    std::get<1>(item)();
  }
}

}  // namespace rouse::detail
