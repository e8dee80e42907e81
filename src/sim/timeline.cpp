#include "sim/timeline.hpp"

#include <algorithm>

#include <rouse/detail/thread/thread_context.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {

class Timeline::Facade final : public Timers {
 public:
  Clock::time_point now() noexcept override { return current().now_; }

  void arm(TimerEntry& entry, Waker waker, Clock::time_point) noexcept override {
    Timeline& timeline = current();
    entry.waker = WakerAccess::detach(std::move(waker));
    entry.fired = false;
    entry.slot = static_cast<std::uint16_t>(timeline.dice_.bits());
    timeline.just_set_.push_back(entry);
  }

  Waker disarm(TimerEntry& entry) noexcept override {
    if (entry.fired) return {};
    if (entry.is_linked()) {
      current().just_set_.remove(entry);
      return Waker(entry.waker);
    }
    auto& due = current().due_;
    due.erase(std::find_if(due.lower_bound(Key(entry.deadline, entry.slot)), due.end(), [&](const auto& item) {
      return item.second.index() == 0 && std::get<0>(item.second) == &entry;
    }));
    return Waker(entry.waker);
  }

 private:
  static Timeline& current() noexcept {
    if (thread_context().services.simulation == nullptr) fatal("a timer of a simulation was used on another thread");
    return thread_context().services.simulation->timeline;
  }
};

Timers& Timeline::timers() noexcept {
  static constinit Facade facade;
  return facade;
}

void Timeline::post(Clock::time_point time, std::function<void()> action) {
  if (!has_ended_) due_.emplace(Key(time, static_cast<std::uint16_t>(dice_.bits())), std::move(action));
}

bool Timeline::jump_to_next() noexcept {
  if (due_.empty() || due_.begin()->first.first == Clock::time_point::max()) return false;
  now_ = std::max(now_, due_.begin()->first.first);
  return true;
}

void Timeline::fire_due() {
  for (;; fire_first()) {
    while (TimerEntry* entry = just_set_.front()) {
      due_.emplace(Key(entry->deadline, entry->slot), entry);
      just_set_.remove(*entry);
    }
    if (due_.empty() || due_.begin()->first.first > now_) return;
  }
}

void Timeline::end() {
  has_ended_ = true;
  while (!just_set_.is_empty() || !due_.empty()) just_set_.is_empty() ? fire_first() : fire(*just_set_.pop_front());
}

void Timeline::fire(TimerEntry& entry) noexcept {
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
