// The process's timers: several wheels, and one thread that fires the timers of all of them.
//
// Any thread may arm or disarm a timer. Each shard's lock guards the shard's wheel, its size, and the links of the
// entries in the wheel. Only the timer thread takes due entries out, and it calls their wakers after it has released
// the lock. time/timer_parker.hpp says why the timer thread never parks past a deadline.
#include "time/timer_thread.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "core/chaos.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"
#include "time/timer_parker.hpp"
#include "time/wheel.hpp"

namespace rouse::detail {
namespace {

/// How many entries the timer thread looks at before it releases a wheel's lock and calls the wakers of the due
/// entries.
constexpr std::size_t steps_under_lock = 64;
/// A thread arms its timers in the shard that its `thread_number` picks. Two shards for each CPU keep the workers
/// apart. More shards would cost more, because the timer thread scans every shard each time it wakes.
constexpr std::size_t shards_per_cpu = 2;
constexpr std::size_t most_shards = 256;

struct Due {
  const TimerEntry* entry;  ///< Only for comparison, since the entry may have been destroyed.
  Wakeable* waker;
};

/// The batch whose wakers the timer thread is calling. On every other thread the span is empty.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::span<Due> firing_batch;

class TimerThread final : public Timers {
 public:
  TimerThread()
      : shards_(std::bit_ceil(
            std::clamp<std::size_t>(shards_per_cpu * std::thread::hardware_concurrency(), 1, most_shards))) {}

  /// The timer thread is never stopped, so that timers work while static objects are being destroyed.
  void start_once() {
    const std::lock_guard guard(starting_);
    if (!has_started_) start_service_thread([this] { run(); }).detach();
    has_started_ = true;
  }

  Clock::time_point now() noexcept override { return system_time(); }

  void arm(TimerEntry& entry, Waker waker, Clock::time_point now) noexcept override {
    const std::int64_t deadline = entry.deadline.time_since_epoch().count();
    entry.waker = WakerAccess::detach(std::move(waker));
    entry.shard = static_cast<std::uint16_t>(thread_number() & (shards_.size() - 1));
    entry.fired.store(false, std::memory_order_relaxed);  // the shard's lock publishes this store
    {
      Shard& shard = shards_[entry.shard];
      const std::lock_guard guard(shard.lock);
      shard.wheel.insert(entry, now);
      ++shard.size;
    }
    racy_point();
    parker_.unpark_by(deadline);
  }

  Waker disarm(TimerEntry& entry) noexcept override {
    // This acquire pairs with the release in fire_some(), so the caller may destroy the entry afterwards.
    if (entry.fired.load(std::memory_order_acquire)) return take_from_batch(entry);
    if (is_from_parent) {
      entry.next = nullptr;  // the parent's wheel is never used again, so the entry just forgets the wheel
      return {};
    }
    Shard& shard = shards_[entry.shard];
    const std::lock_guard guard(shard.lock);
    if (!entry.is_linked()) return {};  // the timer has fired since the check above
    ROUSE_ASSERT(shard.size > 0, "an armed timer is counted in the shard that holds it");
    shard.wheel.remove(entry);
    --shard.size;
    return Waker(entry.waker);
  }

  std::size_t size() noexcept { return sum_over_shards(shards_, &Shard::size); }

  /// Set in the child of a `fork()`. The child has no timer thread for this object, and a shard's lock may stay locked
  /// for ever.
  bool is_from_parent = false;

 private:
  struct alignas(cache_line) Shard {
    SpinLock lock;
    std::size_t size = 0;
    Wheel wheel;
  };

  [[noreturn]] void run() noexcept {
    name_this_thread("rouse", "timer");
    prctl(PR_SET_TIMERSLACK, 1UL);  // the default slack lets the kernel wake this thread 50 µs late
    for (;;) {
      parker_.clear();
      const Clock::time_point now = system_time();
      Clock::time_point earliest = Clock::time_point::max();
      for (Shard& shard : shards_) earliest = std::min(earliest, fire_some(shard, now));
      if (earliest > now) parker_.park(earliest.time_since_epoch().count());
    }
  }

  /// Fires one batch of the shard's due timers, and returns the shard's next deadline.
  static Clock::time_point fire_some(Shard& shard, Clock::time_point now) noexcept {
    std::array<Due, steps_under_lock> due;
    std::size_t count = 0;
    std::size_t steps = steps_under_lock;

    std::unique_lock guard(shard.lock);
    while (TimerEntry* entry = shard.wheel.take_due(now, steps)) {
      ROUSE_ASSERT(!entry->fired, "a timer fires once each time it is armed");
      due[count++] = {.entry = entry, .waker = entry->waker};
      entry->fired.store(true, std::memory_order_release);  // pairs with the acquire in disarm()
    }
    const Clock::time_point next = shard.wheel.next_deadline();
    shard.size -= count;
    guard.unlock();
    racy_point();

    const Override firing(firing_batch, std::span(due).first(count));
    for (Due& one : firing_batch) Waker(std::exchange(one.waker, nullptr)).wake();
    return next;
  }

  /// Takes back a waker that the timer thread has not called yet, for a `disarm` from inside an earlier waker of the
  /// same batch. That earlier waker may destroy a lock whose timer is later in the batch. The lock would wait for the
  /// later waker's call, which could then never come.
  static Waker take_from_batch(const TimerEntry& entry) noexcept {
    const auto found = std::ranges::find(firing_batch, &entry, &Due::entry);
    return Waker(found == firing_batch.end() ? nullptr : std::exchange(found->waker, nullptr));
  }

  std::vector<Shard> shards_;
  std::mutex starting_;
  bool has_started_ = false;
  alignas(cache_line) TimerParker parker_;
};

constinit std::atomic<TimerThread*> running = nullptr;

void forget_parents_timers() noexcept {
  if (TimerThread* timers = running.exchange(nullptr)) timers->is_from_parent = true;
}

[[gnu::constructor(before_static_objects)]] void guard_timers_against_forks() {
  pthread_atfork(nullptr, nullptr, forget_parents_timers);
}

[[gnu::noinline]] Timers& start_timers() {
  auto& timers = per_process<TimerThread>([] { return TimerThread(); });
  timers.start_once();
  running = &timers;
  return timers;
}

}  // namespace

std::size_t system_timers_set() noexcept {
  TimerThread* timers = running;
  return timers ? timers->size() : 0;
}

Timers& system_timers() {
  TimerThread* timers = running;
  return timers ? *timers : start_timers();
}

}  // namespace rouse::detail
