// The process's timers: their shards, and the one thread that fires whichever timers no core fires.
//
// Each core that has set a timer has a shard to itself. All other threads share a fixed number of shards. No shard is
// ever destroyed, so a timer may outlive the runtime in which it was set.
#include "time/timer_thread.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "thread/per_process.hpp"
#include "thread/shards.hpp"
#include "thread/threads.hpp"
#include "time/timer_parker.hpp"
#include "time/timer_shard.hpp"

namespace rouse::detail {
namespace {

/// A thread without a core arms its timers in the shard that its `thread_number` picks. More shards would cost more,
/// because the timer thread scans every shard each time it wakes.
constexpr unsigned most_common_shards = 16;

class TimerThread {
 public:
  TimerThread() {
    const unsigned count = std::clamp(std::thread::hardware_concurrency(), 1U, most_common_shards);
    for (unsigned made = 0; made < count; ++made) common_.push_back(std::make_unique<Node>(parker_));
    for (const std::unique_ptr<Node>& node : common_) link(*node);
  }

  /// The timer thread is never stopped, so that timers work while static objects are being destroyed.
  void start_once() {
    const std::lock_guard guard(mutex_);
    if (!has_started_) start_service_thread([this] { run(); }).detach();
    has_started_ = true;
  }

  TimerShard& common_shard() noexcept { return common_[thread_number() % common_.size()]->shard; }

  TimerShard& take_shard() {
    const std::lock_guard guard(mutex_);
    Node* node = newest_;
    while (node != nullptr && !node->is_free) node = node->older;
    if (node == nullptr) link(*(node = new Node(parker_)));
    node->is_free = false;
    return node->shard;
  }

  void return_shard(const TimerShard& shard) noexcept {
    const std::lock_guard guard(mutex_);
    for (Node* node = newest_; node != nullptr; node = node->older) node->is_free |= &node->shard == &shard;
  }

  template <class Visit>
  void for_each_shard(Visit visit) noexcept {
    for (Node* node = newest_; node != nullptr; node = node->older) visit(node->shard);
  }

 private:
  struct Node {
    explicit Node(TimerParker& parker) noexcept : shard(parker) {}

    TimerShard shard;
    Node* older = nullptr;
    bool is_free = false;  ///< The shard was a core's, and that core is gone. `mutex_` guards this flag.
  };

  void link(Node& node) noexcept {
    node.older = newest_;
    newest_ = &node;
  }

  [[noreturn]] void run() noexcept {
    name_this_thread("rouse", "timer");
    prctl(PR_SET_TIMERSLACK, 1UL);  // the default slack lets the kernel wake this thread 50 µs late
    for (;;) {
      parker_.clear();
      const Clock::time_point now = system_time();
      Clock::time_point earliest = Clock::time_point::max();
      for_each_shard([&](TimerShard& shard) { earliest = std::min(earliest, shard.fire_for_timer_thread(now)); });
      if (earliest > now) parker_.park(earliest.time_since_epoch().count());
    }
  }

  alignas(cache_line) TimerParker parker_;
  alignas(cache_line) std::vector<std::unique_ptr<Node>> common_;
  std::atomic<Node*> newest_ = nullptr;  ///< The list of all shards. It only grows, under `mutex_`.
  std::mutex mutex_;
  bool has_started_ = false;
};

constinit std::atomic<TimerThread*> running = nullptr;

void forget_parents_timers() noexcept {
  if (TimerThread* thread = running.exchange(nullptr))
    thread->for_each_shard([](TimerShard& shard) { shard.is_from_parent = true; });
}

[[gnu::constructor(before_static_objects)]] void guard_timers_against_forks() {
  pthread_atfork(nullptr, nullptr, forget_parents_timers);
}

[[gnu::noinline]] TimerThread& start_timer_thread() {
  auto& thread = per_process<TimerThread>([] { return TimerThread(); });
  thread.start_once();
  running = &thread;
  return thread;
}

TimerThread& timer_thread() {
  TimerThread* thread = running;
  return thread ? *thread : start_timer_thread();
}

}  // namespace

Timers& common_timers() { return timer_thread().common_shard(); }

TimerShard& take_timer_shard() { return timer_thread().take_shard(); }

void return_timer_shard(TimerShard& shard) noexcept {
  if (!shard.is_from_parent) running.load()->return_shard(shard);
}

std::size_t system_timers_set() noexcept {
  std::size_t count = 0;
  if (TimerThread* thread = running) thread->for_each_shard([&](TimerShard& shard) { count += shard.size(); });
  return count;
}

}  // namespace rouse::detail
