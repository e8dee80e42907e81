#include "sim/event_queue.hpp"

#include <algorithm>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {

/// Forwards each call to the event queue of the simulation that the calling thread runs.
class EventQueue::CurrentTimers final : public Timers {
 public:
  Clock::time_point now() noexcept override {
    const EventQueue& events = current();
    return events.clock(SimProcess::current().host.index).reading_at(events.now_);
  }

  void arm(TimerEntry& entry, Waker waker, Clock::time_point) noexcept override {
    ROUSE_ASSERT(!entry.is_linked(), "a timer is disarmed before it is armed again");
    current().new_timers_.push_back(entry);
    entry.waker = WakerAccess::detach(std::move(waker));
    entry.fired = false;
    entry.slot = SimProcess::current().host.index;
  }

  Waker disarm(TimerEntry& entry) noexcept override {
    if (entry.fired) return {};
    EventQueue& events = current();
    if (entry.is_linked()) {
      events.new_timers_.remove(entry);
    } else {
      const auto place = events.places_.extract(&entry);
      ROUSE_ASSERT(!place.empty(), "an armed timer is either in the list of new timers or in the map");
      events.due_.erase(place.mapped());
    }
    return Waker(entry.waker);
  }

 private:
  static EventQueue& current() noexcept {
    if (thread_context().services.simulation == nullptr) fatal("a timer of a simulation was used on another thread");
    return thread_context().services.simulation->events;
  }
};

Timers& EventQueue::timers() noexcept {
  static constinit CurrentTimers forwarder;
  return forwarder;
}

void EventQueue::post(Clock::time_point time, std::function<void()> action) {
  if (!has_ended_) due_.emplace(key_at(time), std::move(action));
}

void EventQueue::set_clock(HostIndex host, Clock::time_point reading, double drift) noexcept {
  clocks_[host].set(now_, reading, drift);
  for (auto item = due_.begin(); item != due_.end();) {
    TimerEntry* const* entry = std::get_if<TimerEntry*>(&item->second);
    if (entry == nullptr || (*entry)->slot != host) {
      ++item;
      continue;
    }
    places_.erase(*entry);
    new_timers_.push_back(**entry);
    item = due_.erase(item);
  }
}

bool EventQueue::jump_to_next() noexcept {
  if (due_.empty() || due_.begin()->first.first == Clock::time_point::max()) return false;
  now_ = std::max(now_, due_.begin()->first.first);
  return true;
}

void EventQueue::fire_due() {
  for (;; fire_first()) {
    while (TimerEntry* entry = new_timers_.front()) {
      Due::iterator& place = places_[entry];
      place = due_.emplace(key_at(clock(entry->slot).time_of(entry->deadline)), entry);
      new_timers_.remove(*entry);
    }
    if (due_.empty() || due_.begin()->first.first > now_) return;
  }
}

void EventQueue::end() {
  has_ended_ = true;
  while (!new_timers_.is_empty() || !due_.empty())
    new_timers_.is_empty() ? fire_first() : fire(*new_timers_.pop_front());
}

void EventQueue::fire(TimerEntry& entry) noexcept {
  ROUSE_ASSERT(!entry.fired, "a timer fires once each time it is armed");
  Waker waker(entry.waker);
  entry.fired = true;
  waker.wake();
}

void EventQueue::fire_first() {
  const auto item = std::move(due_.extract(due_.begin()).mapped());
  if (TimerEntry* const* entry = std::get_if<TimerEntry*>(&item)) {
    places_.erase(*entry);
    fire(**entry);
  } else if (!has_ended_) {
    std::get<1>(item)();
  }
}

}  // namespace rouse::detail
