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

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/detail/thread/thread_context.hpp>

#include "core/chaos.hpp"
#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"
#include "time/alarm.hpp"
#include "time/wheel.hpp"

namespace rouse::detail {
namespace {

/// How many entries the thread looks at before it lets go of a wheel's lock and calls their wakers.
constexpr std::size_t steps_under_lock = 64;
/// Threads take shards in turn. Two for each CPU keeps workers apart, and each one costs the thread a look per wake.
constexpr std::size_t shards_per_cpu = 2;
constexpr std::size_t most_shards = 256;

struct Due {
  const TimerEntry* entry;  ///< Only to compare: it may be gone.
  Wakeable* waker;
};

/// On the timer thread, the batch whose wakers it is calling.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::span<Due> uncalled;

class TimerThread final : public Timers {
 public:
  TimerThread()
      : shards_(std::bit_ceil(
            std::clamp<std::size_t>(shards_per_cpu * std::thread::hardware_concurrency(), 1, most_shards))) {}

  /// The thread is never stopped, so that timers work while static objects are being destroyed.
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
    entry.fired.store(false, std::memory_order_relaxed);  // published by the lock
    {
      Shard& shard = shards_[entry.shard];
      const std::lock_guard guard(shard.lock);
      shard.wheel.insert(entry, now);
      ++shard.size;
    }
    racy_point();
    alarm_.ring_by(deadline);
  }

  Waker disarm(TimerEntry& entry) noexcept override {
    // Pairs with the release in fire_some(), after which the entry may be destroyed.
    if (entry.fired.load(std::memory_order_acquire)) return take_from_batch(entry);
    if (left_behind) return {};
    Shard& shard = shards_[entry.shard];
    const std::lock_guard guard(shard.lock);
    if (!entry.is_linked()) return {};
    shard.wheel.remove(entry);
    --shard.size;
    return Waker(entry.waker);
  }

  std::size_t size() noexcept { return sum_over_shards(shards_, &Shard::size); }

  /// Set in the child of a `fork()`: there is no thread, and a lock may be held for good.
  bool left_behind = false;

 private:
  struct alignas(cache_line) Shard {
    SpinLock lock;
    std::size_t size = 0;
    Wheel wheel;
  };

  [[noreturn]] void run() noexcept {
    name_this_thread("rouse", "timer");
    prctl(PR_SET_TIMERSLACK, 1UL);  // the default lets the kernel wake us 50 µs late
    for (;;) {
      alarm_.clear();
      const Clock::time_point now = system_time();
      Clock::time_point earliest = Clock::time_point::max();
      for (Shard& shard : shards_) earliest = std::min(earliest, fire_some(shard, now));
      if (earliest > now) alarm_.sleep(earliest.time_since_epoch().count());
    }
  }

  /// Returns the shard's next deadline.
  static Clock::time_point fire_some(Shard& shard, Clock::time_point now) noexcept {
    std::array<Due, steps_under_lock> due;
    std::size_t count = 0;
    std::size_t steps = steps_under_lock;

    std::unique_lock guard(shard.lock);
    while (TimerEntry* entry = shard.wheel.take_due(now, steps)) {
      due[count++] = {.entry = entry, .waker = entry->waker};
      entry->fired.store(true, std::memory_order_release);
    }
    const Clock::time_point next = shard.wheel.next_deadline();
    shard.size -= count;
    guard.unlock();
    racy_point();

    const Override firing(uncalled, std::span(due).first(count));
    for (Due& one : uncalled) Waker(std::exchange(one.waker, nullptr)).wake();
    return next;
  }

  /// A waker may destroy a lock whose timer is later in the same batch, and which would wait for that call for ever.
  static Waker take_from_batch(const TimerEntry& entry) noexcept {
    const auto found = std::ranges::find(uncalled, &entry, &Due::entry);
    return Waker(found == uncalled.end() ? nullptr : std::exchange(found->waker, nullptr));
  }

  std::vector<Shard> shards_;
  std::mutex starting_;
  bool has_started_ = false;
  alignas(cache_line) Alarm alarm_;
};

constinit std::atomic<TimerThread*> running = nullptr;

void leave_parents_timers() noexcept {
  if (TimerThread* timers = running.exchange(nullptr)) timers->left_behind = true;
}

[[gnu::constructor(before_static_objects)]] void guard_timers_against_forks() {
  pthread_atfork(nullptr, nullptr, leave_parents_timers);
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
