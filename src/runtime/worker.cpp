#include "runtime/worker.hpp"

#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
#include <utility>

#include <rouse/detail/core/assertion.hpp>
#include <rouse/detail/thread/block_until.hpp>
#include <rouse/detail/thread/executor.hpp>

#include "runtime/timed_wait.hpp"
#include "scheduler/run_worker.hpp"
#include "thread/tls_context.hpp"
#include "time/timer_thread.hpp"

namespace rouse::detail {
namespace {

/// A thread that has blocked waits this long for the core's current poll to end. That poll may be waiting for the
/// thread, as it would for a `std::mutex` that the thread holds.
constexpr std::chrono::milliseconds patience_with_peers{1};
/// With one worker, programs rely on no two tasks running at once. So the thread waits until the delay looks like a
/// deadlock.
constexpr std::chrono::seconds patience_without_peers{1};

}  // namespace

/// What the tasks on one of the worker's threads use to block in place.
class Worker::ThreadExecutor final : public Executor {
 public:
  ThreadExecutor(Worker& worker, Thread& thread) noexcept : worker_(worker), thread_(thread) {}

  void hand_off() override {
    if (tls_context.services.core == nullptr) return;
    if (!can_give_up_core()) {
      throw_usage_error(
          "block_in_place() was called inside the waker of a timer or a socket, where no other thread can take over: "
          "wake a task, and block there");
    }
    const ForkState forks = tls_context.forks;
    tls_context.services.core->register_blocked_poll(handed_off_poll_, nullptr);
    try {
      worker_.hand_off();
    } catch (...) {
      worker_.shared_.blocked_polls.remove(handed_off_poll_);
      throw;
    }
    forks_ = forks;
    tls_context.forks = {};
    // The thread that takes over needs the worker's CPU.
    if (worker_.settings_.options.pin_workers) worker_.settings_.thread.cpus.apply();
  }

  void take_back() noexcept override {
    if (!forks_) return;
    worker_.pin();
    worker_.take_back(thread_);
    forks_->queue = tls_context.forks.queue;
    tls_context.forks = *std::exchange(forks_, std::nullopt);
    worker_.shared_.blocked_polls.remove(handed_off_poll_);
  }

  // Each step runs with the core, as it would have in a poll. So a drain that never has to wait needs no second thread.
  void wait_in_place(bool (*step)(void*, Context&), void* state, const char* undrained) noexcept override {
    if (undrained) ++worker_.shared_.blocked_polls.undrained_futures;
    if (!can_give_up_core()) return block_until(step, state);
    BlockedPoll poll;
    tls_context.services.core->register_blocked_poll(poll, undrained);
    unsigned failures = 0;
    block_until([&](Context& cx) {
      if (tls_context.services.core == nullptr) worker_.take_back(thread_);
      if (step(state, cx)) return true;
      try {
        if (tls_context.services.core != nullptr) worker_.hand_off();
      } catch (const std::exception&) {
        // The drain may be waiting for a task on this core, so the thread goes on trying to start another.
        back_off(failures++);
        cx.waker().wake_by_ref();
      }
      return false;
    });
    worker_.shared_.blocked_polls.remove(poll);
  }

 private:
  static bool can_give_up_core() noexcept {
    return tls_context.services.core != nullptr && tls_context.services.core->can_suspend_poll();
  }

  Worker& worker_;
  Thread& thread_;
  BlockedPoll handed_off_poll_;
  std::optional<ForkState> forks_;  ///< The task's own, while a `hand_off` lasts.
};

Priority Worker::start() {
  const auto started = std::make_shared<std::promise<Priority>>();
  std::future<Priority> priority = started->get_future();
  std::unique_lock guard(mutex_);
  add_spare([this, started] {
    try {
      prepare_thread();
    } catch (...) {
      started->set_exception(std::current_exception());
      return false;
    }
    started->set_value(Priority::of_thread(0));
    return true;
  });
  guard.unlock();
  return priority.get();
}

void Worker::add_spare(std::function<bool()> prepare) {
  Threads added(1);
  added.front().handle = start_thread(settings_.thread, [this, self = added.begin(), prepare = std::move(prepare)] {
    if (prepare()) serve(self);
  });
  spares_.push_front(added.front());
  threads_.splice(threads_.end(), added);
}

void Worker::prepare_thread() const {
  name_this_thread(settings_.options.thread_name, std::to_string(index_));
  pin();
  if (settings_.options.on_thread_start) settings_.options.on_thread_start(index_);
}

void Worker::pin() const noexcept {
  if (settings_.options.pin_workers) settings_.thread.cpus.nth(index_).apply();
}

void Worker::serve(Threads::iterator self) noexcept {
  start_threads_through(&settings_.run_on_thread_starter);
  ThreadExecutor executor(*this, *self);
  std::unique_lock guard(mutex_);
  while (wait_as_spare(*self, guard)) {
    guard.unlock();
    const bool is_recalled = run_worker(shared_.core(index_), &executor);
    guard.lock();
    is_stopping_ = is_stopping_ || !is_recalled;
    spares_.push_front(*self);
    if (holder_ == std::this_thread::get_id()) free_core();
  }
  std::thread earlier;
  if (!is_stopping_) {
    earlier = std::exchange(last_retired_, std::move(self->handle));
    threads_.erase(self);
  }
  guard.unlock();
  try {
    if (settings_.options.on_thread_stop) settings_.options.on_thread_stop(index_);
  } catch (...) {
    shared_.report({.exception = std::current_exception(), .task_name = "on_thread_stop", .spawned_at = {}});
  }
  join_thread(earlier, {});
}

bool Worker::wait_as_spare(Thread& self, std::unique_lock<std::mutex>& guard) noexcept {
  const Clock::time_point until =
      &self == &threads_.front() ? Clock::time_point::max() : settings_.options.blocking_idle_time.after(system_time());
  wait_on_condition(self.core_is_free, guard, to_steady(until), [&] { return is_stopping_ || has_turn(self); });
  const bool takes_core = has_turn(self) && !is_stopping_;
  spares_.remove(self);
  if (takes_core) holder_ = std::this_thread::get_id();
  return takes_core;
}

void Worker::free_core() noexcept {
  holder_ = {};
  if (Thread* next = next_thread()) next->core_is_free.notify_one();
}

void Worker::hand_off() {
  const std::lock_guard guard(mutex_);
  ROUSE_ASSERT(holder_ == std::this_thread::get_id(), "only the thread that has a core hands it off");
  try {
    if (!next_thread() && !is_stopping_) {
      add_spare([this] {
        try {
          prepare_thread();
        } catch (...) {
          // The tasks must go on, and no constructor is left to throw from.
          shared_.report({.exception = std::current_exception(), .task_name = "on_thread_start", .spawned_at = {}});
        }
        return true;
      });
    }
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "block_in_place cannot start a thread");
  }
  shared_.core(index_).suspend_poll();
  free_core();
}

// If no spare has got round to taking the core, this thread simply has it again.
void Worker::take_back(Thread& self) noexcept {
  Core& core = shared_.core(index_);
  const std::chrono::nanoseconds patience = shared_.parallelism() > 1 ? patience_with_peers : patience_without_peers;
  std::unique_lock guard(mutex_);
  returning_.push_back(self);
  if (holder_ != std::thread::id()) shared_.recall(index_);
  for (std::optional<std::uint64_t> polls; !has_turn(self) && polls != core.remote().current_poll.polls();) {
    polls = core.remote().current_poll.polls();
    self.core_is_free.wait_for(guard, patience, [&] { return has_turn(self); });
  }
  // A core that has stopped, because the process is exiting, is in no state to go on.
  const bool takes_core = has_turn(self) && !is_stopping_;
  returning_.remove(self);
  core.remote().is_recalled.store(!returning_.is_empty());
  if (!takes_core) return;
  holder_ = std::this_thread::get_id();
  guard.unlock();
  core.resume_poll();
}

bool Worker::is_run_by_this_thread() const noexcept {
  const std::lock_guard guard(mutex_);
  return holder_ == std::this_thread::get_id();
}

void Worker::join(WakeTime deadline) noexcept {
  {
    const std::lock_guard guard(mutex_);
    is_stopping_ = true;
    for (Thread& thread : threads_) thread.core_is_free.notify_one();
  }
  for (Thread& thread : threads_) join_thread(thread.handle, deadline);
  join_thread(last_retired_, deadline);
}

}  // namespace rouse::detail
