// A future written by hand, and what an executor does with it.
//
// A future is any object with `Poll<T> poll(Context&)`. If `poll` returns `pending`, the future has promised to call
// the context's waker when it can make progress. Until then nobody polls the future, and it costs nothing but its
// memory.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <memory>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include <rouse/rouse.hpp>

#include "expect.hpp"

namespace {

using namespace std::chrono_literals;

/// A future that sleeps on a thread of its own, as an adapter for a callback API would. For a real timer, use
/// `rouse::sleep`.
class TimerFuture {
 public:
  TimerFuture(std::chrono::milliseconds length, int& polls) : length_(length), polls_(&polls) {}

  rouse::Poll<std::string> poll(rouse::Context& cx) {
    ++*polls_;
    // One lock covers the flag and the waker. Otherwise the thread could finish after this poll has checked the flag
    // but before it has stored the waker, and the wake would be lost.
    const std::lock_guard guard(shared_->mutex);
    if (shared_->done) return "timer done";

    shared_->waker = cx.waker();  // at every poll, because the next poll may come from another task
    if (!std::exchange(started_, true)) std::thread(wake_after, length_, shared_).detach();
    return rouse::pending;
  }

 private:
  /// The thread shares ownership of this state, because a cancelled future may be destroyed at any moment.
  struct Shared {
    std::mutex mutex;
    bool done = false;
    rouse::Waker waker;
  };

  static void wake_after(std::chrono::milliseconds length, const std::shared_ptr<Shared>& shared) {
    std::this_thread::sleep_for(length);
    std::unique_lock guard(shared->mutex);
    shared->done = true;
    rouse::Waker waker = std::move(shared->waker);
    guard.unlock();  // before the wake, so that the next poll does not wait for the lock
    waker.wake();
  }

  std::chrono::milliseconds length_;
  int* polls_;
  bool started_ = false;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

void wait_on_this_thread() {
  std::cout << "block_on needs no runtime, and sleeps between polls\n";
  int polls = 0;
  expect(rouse::block_on(TimerFuture(100ms, polls)) == "timer done", "it yields \"timer done\"");
  expect(polls == 2, "it was polled twice: once to start, once after the wake");
}

void spawn_and_run() {
  std::cout << "A spawned future is a task, which a worker polls whenever it is woken\n";
  rouse::Runtime runtime;
  int polls = 0;
  rouse::Spawner spawner = runtime.spawner();
  rouse::JoinHandle<std::string> handle = spawner.spawn(TimerFuture(100ms, polls));

  // Whoever holds a spawner may still spawn, so run() waits for every copy of the spawner as well as for every task.
  std::atomic<bool> copy_is_held = true;
  const std::jthread other_thread([copy = spawner, &copy_is_held]() mutable {
    std::this_thread::sleep_for(200ms);
    copy_is_held = false;
    copy = {};
  });
  spawner = {};
  runtime.run();

  expect(!copy_is_held, "run() waited for the last copy of the spawner");
  expect(handle.take() == "timer done", "the task yields \"timer done\"");
  expect(polls == 2, "it was polled twice");
}

void reach_the_limit() {
  std::cout << "max_tasks bounds the tasks that are alive\n";
  constexpr std::size_t limit = 10'000;
  rouse::Runtime runtime({.max_tasks = limit});
  std::vector<rouse::JoinHandle<>> sleepers;
  while (sleepers.size() < limit) sleepers.push_back(runtime.spawn(rouse::sleep(1h)));

  std::string refusal;
  try {
    runtime.spawn(rouse::sleep(1h));  // try_spawn returns the error instead
  } catch (const std::system_error& error) {
    refusal = error.what();
  }
  expect(refusal == "too many tasks queued", "spawn 10,001 is refused with \"too many tasks queued\"");
  expect(runtime.metrics().tasks_alive == limit, "the other 10,000 sleep on, until ~Runtime cancels them");
}

void forget_the_waker() {
  std::cout << "Returning pending without keeping the waker is the classic mistake\n";
  rouse::Runtime runtime;
  std::atomic<int> polls = 0;
  runtime.spawn(rouse::poll_fn([&](rouse::Context&) -> rouse::Poll<> {
    ++polls;
    polls.notify_one();
    return rouse::pending;
  }));
  polls.wait(0);
  expect(!runtime.shutdown(100ms), "the task never ends, so shutdown has to cancel it");
  expect(polls == 1, "it was never polled again");
}

}  // namespace

int main() {
  wait_on_this_thread();
  spawn_and_run();
  reach_the_limit();
  forget_the_waker();
}
