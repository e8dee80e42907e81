#include "time/timer_shard.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <span>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/override.hpp>
#include <rouse/detail/core/waker_access.hpp>

#include "core/chaos.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// How many entries a thread looks at before it releases the lock and calls the wakers of the due entries.
constexpr std::size_t steps_under_lock = 64;

/// Each timer that fires, beyond the first, adds this much to the pause before the next batch. So there is no pause
/// while timers are further apart than this.
constexpr std::int64_t pause_for_each_timer = 20'000;
constexpr std::int64_t longest_pause_between_batches = 1'000'000;

struct Due {
  const TimerEntry* entry;  ///< Only for comparison, since the entry may have been destroyed.
  Wakeable* waker;
};

/// The batch whose wakers this thread is calling.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::span<Due> firing_batch;

/// Takes back a waker that this thread has not called yet, for a `disarm` from inside an earlier waker of the same
/// batch. That earlier waker may destroy a lock whose timer is later in the batch. The lock would wait for the later
/// waker's call, which could then never come.
Waker take_from_batch(const TimerEntry& entry) noexcept {
  const auto found = std::ranges::find(firing_batch, &entry, &Due::entry);
  return Waker(found == firing_batch.end() ? nullptr : std::exchange(found->waker, nullptr));
}

/// A task that has slept is no longer in the cache. Its header is what the waker points to, and the entry is in its
/// frame, usually a little after the frame's start. Fetching these for a whole batch lets the misses overlap.
void prefetch_for_poll(const TimerEntry& entry) noexcept {
  const auto frame = reinterpret_cast<std::uintptr_t>(&entry);
  const auto header = reinterpret_cast<std::uintptr_t>(entry.waker);
  for (const std::uintptr_t address :
       {header, header + prefetch_step, frame - 2 * prefetch_step, frame - prefetch_step, frame + prefetch_step}) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may be outside any object
    __builtin_prefetch(reinterpret_cast<const void*>(address), 1);
  }
}

}  // namespace

Clock::time_point TimerShard::now() noexcept { return system_time(); }

void TimerShard::arm(TimerEntry& entry, Waker waker, Clock::time_point now) noexcept {
  const std::int64_t deadline = count_of(entry.deadline);
  entry.waker = WakerAccess::detach(std::move(waker));
  entry.fired.store(false, std::memory_order_relaxed);  // the lock publishes this store
  std::unique_lock guard(lock_);
  wheel_.insert(entry, now);
  ++size_;
  const std::int64_t before = next_deadline_.load(std::memory_order_relaxed);
  if (deadline >= before && deadline >= pause_end_) [[likely]]
    return;
  next_deadline_.store(std::min(deadline, before), std::memory_order_relaxed);
  // A timer that is shorter than the pause would be late by more than its length.
  if (deadline < pause_end_)
    pause_end_ = std::min(pause_end_, deadline + std::max<std::int64_t>(deadline - count_of(now), 0) / 4);
  const std::int64_t time = wake_time();
  guard.unlock();
  racy_point();
  timer_thread_.unpark_by(time);
}

Waker TimerShard::disarm(TimerEntry& entry) noexcept {
  // This acquire pairs with the release in fire(), so the caller may destroy the entry afterwards.
  if (entry.fired.load(std::memory_order_acquire)) return take_from_batch(entry);
  if (is_from_parent) {
    entry.next = nullptr;  // the parent's wheel is never used again, so the entry just forgets the wheel
    return {};
  }
  const std::lock_guard guard(lock_);
  if (!entry.is_linked()) return {};  // the timer has fired since the check above
  ROUSE_ASSERT(size_ > 0, "an armed timer is counted in the shard that holds it");
  wheel_.remove(entry);
  --size_;
  return Waker(entry.waker);
}

std::size_t TimerShard::size() noexcept {
  const std::lock_guard guard(lock_);
  return size_;
}

void TimerShard::set_fired_by_core(bool by_core) noexcept {
  std::unique_lock guard(lock_);
  is_fired_by_core_.store(by_core, std::memory_order_relaxed);
  const std::int64_t time = wake_time();
  guard.unlock();
  racy_point();
  if (!by_core) timer_thread_.unpark_by(time);
}

Clock::time_point TimerShard::prepare_to_park(Clock::time_point now) noexcept {
  std::unique_lock guard(lock_);
  const std::int64_t time = next_batch();
  const bool are_dense = time == pause_end_ && time > count_of(now);
  guard.unlock();
  if (is_fired_by_core() != are_dense) set_fired_by_core(are_dense);
  return Clock::time_point(Clock::duration(time));
}

std::int64_t TimerShard::next_batch() const noexcept {
  return std::max(next_deadline_.load(std::memory_order_relaxed), pause_end_);
}

std::int64_t TimerShard::wake_time() const noexcept {
  const std::int64_t grace = is_fired_by_core() ? std::chrono::nanoseconds(grace_for_cores).count() : 0;
  return std::min(next_batch(), TimerParker::never - grace) + grace;
}

Clock::time_point TimerShard::fire(Clock::time_point now, bool is_timer_thread) noexcept {
  std::array<Due, steps_under_lock> due;
  std::size_t count = 0;

  std::unique_lock guard(lock_);
  if (!is_timer_thread || !is_fired_by_core() || wake_time() <= count_of(now)) {
    std::size_t steps = steps_under_lock;
    while (TimerEntry* entry = wheel_.take_due(now, steps)) {
      ROUSE_ASSERT(!entry->fired, "a timer fires once each time it is armed");
      due[count++] = {.entry = entry, .waker = entry->waker};
      prefetch_for_poll(*entry);
      entry->fired.store(true, std::memory_order_release);  // pairs with the acquire in disarm()
    }
    size_ -= count;
    // In the middle of a cascade the wheel gives the earliest time there is. The deadline that was due stays instead,
    // so that the timer thread neither comes back at once nor has to be told.
    const std::int64_t before = next_deadline_.load(std::memory_order_relaxed);
    next_deadline_.store(std::max(before, count_of(wheel_.next_deadline())), std::memory_order_relaxed);
    fired_without_pause_ += count;
    if (!has_due(now)) pause(count_of(now));
  }
  const Clock::time_point time{Clock::duration(wake_time())};
  guard.unlock();
  racy_point();

  const Override firing(firing_batch, std::span(due).first(count));
  for (Due& one : std::span(due).first(count)) Waker(std::exchange(one.waker, nullptr)).wake();
  return time;
}

void TimerShard::pause(std::int64_t now) noexcept {
  const auto fired = static_cast<std::int64_t>(std::exchange(fired_without_pause_, 0));
  if (fired == 0) return;
  const std::int64_t start = std::max(pause_end_, now - pause_for_each_timer);
  pause_end_ = std::min(start + fired * pause_for_each_timer, now + longest_pause_between_batches);
}

}  // namespace rouse::detail
