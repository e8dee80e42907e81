// Runs futures on a model's threads, and stands in for the timer thread and the pool. Include this in only one
// translation unit of a program.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <rouse/core/future.hpp>
#include <rouse/detail/coro/pool.hpp>
#include <rouse/detail/time/timers.hpp>

#include "core/parker.hpp"
#include "model.hpp"

// NOLINTBEGIN(bugprone-suspicious-include): built here with the model's atomics
#include "core/errors.cpp"
#include "core/waker.cpp"
#include "sync/locked.cpp"
#include "sync/wait_list.cpp"
// NOLINTEND(bugprone-suspicious-include)

namespace rouse::model {

/// Lets other threads run for a while.
inline void dawdle(unsigned most_steps = 4) {
  for (unsigned steps = choose(most_steps + 1); steps > 0; --steps) detail::spin(1);
}

/// A waker and the thread behind it. It is on the heap, so a miscounted reference is a leak or a use after free.
class Sleeper {
 public:
  template <class F>
  auto poll(F& future) {
    Context cx(waker_);
    return future.poll(cx);
  }
  void sleep() { target_->parker.park(); }

 private:
  struct Target {
    void wake() { parker.unpark(); }
    detail::Parker parker;
  };

  std::shared_ptr<Target> target_ = std::make_shared<Target>();
  Waker waker_ = make_waker(target_);
};

/// Polls until it is ready, now and then unwoken and with a new waker. If `may_cancel`, it may give up instead: while
/// the future waits, or when that has been woken and not polled.
template <Future F>
std::optional<Value<OutputOf<F>>> run(F&& future, bool may_cancel = false) {
  for (Sleeper sleeper;;) {
    if (auto poll = sleeper.poll(future); poll.is_ready()) {
      if constexpr (std::is_void_v<OutputOf<F>>) {
        return Value<void>();
      } else {
        return poll.take();
      }
    }
    if (choose(4) == 0) {
      sleeper = Sleeper();
    } else {
      sleeper.sleep();
    }
    if (may_cancel && maybe()) return std::nullopt;
  }
}

/// A model of tasks that use one primitive. The last thread fires timers, whatever their deadlines.
class Tasks : public Model, private detail::Timers {
 public:
  static constexpr unsigned task_count = most_threads - 1;

  /// A timer makes up for a lost wake-up, so it must stay silent in some schedules.
  explicit Tasks(bool timers_fire = maybe()) : timers_fire_(timers_fire) { current = this; }

  void thread(unsigned index) final {
    if (index == task_count) return fire_timers();
    task(index);
    if (running_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;  // pairs with itself
    tear_down();
    finished_ = true;
    timer_thread_.unpark();
  }

  static inline detail::Timers* current = nullptr;

 private:
  virtual void task(unsigned index) = 0;
  /// Destroys the primitive, while a timer's call may still be on its way.
  virtual void tear_down() = 0;

  Clock::time_point now() noexcept override { return {}; }

  void arm(detail::TimerEntry& entry, Waker waker, Clock::time_point) noexcept override {
    check(!entry.is_linked(), "a timer is set once");
    entry.waker = detail::WakerAccess::detach(std::move(waker));
    entry.fired = false;
    armed_.push_back(entry);
    if (timers_fire_) timer_thread_.unpark();
  }

  Waker disarm(detail::TimerEntry& entry) noexcept override {
    if (!entry.is_linked()) return {};
    armed_.remove(entry);
    return Waker(entry.waker);
  }

  void fire_timers() {
    while (timers_fire_ && !finished_) {
      if (armed_.is_empty()) timer_thread_.park();
      dawdle();
      detail::TimerEntry* entry = armed_.pop_front();
      if (!entry) continue;
      Waker waker(entry->waker);
      entry->fired = true;
      dawdle();
      waker.wake();
    }
    check(!finished_ || armed_.is_empty(), "no timer outlives its primitive");
  }

  const bool timers_fire_;
  bool finished_ = false;
  detail::Atomic<unsigned> running_{task_count};
  detail::List<detail::TimerEntry> armed_;
  detail::Parker timer_thread_;
};

}  // namespace rouse::model

// NOLINTBEGIN(misc-definitions-in-headers): the library declares these out of line
rouse::detail::Timers& rouse::detail::current_timers() { return *model::Tasks::current; }
bool rouse::detail::has_abandoned_tasks() noexcept { return false; }
// The bins stay empty and without room, so each block comes from `operator new`, where Relacy sees it.
namespace rouse::detail {
constinit Bins no_bins;
constinit thread_local Bins* tls_bins = &no_bins;
Bins& look_up_bins() noexcept { return no_bins; }
std::size_t size_class_of_block(void*) noexcept { return 0; }
void* allocate_slowly(std::size_t size) { return ::operator new(size); }
void free_slowly(void* block, std::size_t) noexcept { ::operator delete(block); }
}  // namespace rouse::detail
// NOLINTEND(misc-definitions-in-headers)
