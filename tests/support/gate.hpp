#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <utility>

#include <rouse/core/future.hpp>

namespace rouse::test {

/// A future that is ready once it has been opened, from any thread. Copies share their state, so a test keeps one copy
/// and hands over `gate.wait()`. A gate wakes only the latest waker: use one gate for each waiter.
class Gate {
 public:
  Gate wait() const { return *this; }

  void open() const {
    std::unique_lock guard(state_->mutex);
    state_->is_open = true;
    Waker waker = std::move(state_->waker);
    guard.unlock();
    waker.wake();
  }

  Poll<void> poll(Context& cx) {
    const std::lock_guard guard(state_->mutex);
    ++state_->polls;
    state_->polled.notify_all();
    if (state_->is_open) return ready;
    state_->waker = cx.waker();
    return pending;
  }

  void describe(Inspector& inspector) const { inspector.waits_for("a gate"); }

  int polls() const {
    const std::lock_guard guard(state_->mutex);
    return state_->polls;
  }

  /// Blocks this thread until the gate has been polled `times` times.
  void block_until_polled(int times = 1) const {
    std::unique_lock guard(state_->mutex);
    state_->polled.wait(guard, [&] { return state_->polls >= times; });
  }

  /// A clone of the waker that `open` would call.
  Waker waker() const {
    const std::lock_guard guard(state_->mutex);
    return state_->waker;
  }

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable polled;
    Waker waker;
    int polls = 0;
    bool is_open = false;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace rouse::test
