// An executor of your own. It needs two things: a waker that says "poll again", and a loop that waits for the waker.
//
// Futures know nothing of who polls them, so rouse's own coroutines and timers run on this executor unchanged.
#include <chrono>
#include <condition_variable>
#include <ctime>
#include <iostream>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/time/sleep.hpp>

#include "expect.hpp"

namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

/// `make_waker` turns any object with a `wake()` method into a waker. The flag remembers a wake that comes before the
/// wait.
struct Signal {
  void wake() {
    const std::lock_guard guard(mutex);
    woken = true;
    changed.notify_one();
  }

  void wait() {
    std::unique_lock guard(mutex);
    changed.wait(guard, [this] { return std::exchange(woken, false); });
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool woken = false;
};

/// The executor: polls `future` until it is ready, and returns the number of polls.
int run(rouse::Future auto&& future) {
  const auto signal = std::make_shared<Signal>();
  const rouse::Waker waker = rouse::make_waker(signal);
  rouse::Context cx(waker);
  int polls = 1;
  for (; future.poll(cx).is_pending(); ++polls) signal->wait();
  return polls;
}

/// A future that is ready once `length` has passed since its first poll. Any future may be polled at any time, even
/// without a wake, and with a different waker each time. So `Delay` starts its thread only once, and always keeps the
/// latest waker.
class Delay {
 public:
  explicit Delay(steady_clock::duration length) : length_(length) {}

  rouse::Poll<> poll(rouse::Context& cx) {
    if (length_ <= 0s) return rouse::ready;
    const std::lock_guard guard(shared_->mutex);
    if (shared_->elapsed) return rouse::ready;

    const bool is_first_poll = !std::exchange(shared_->polled, true);
    shared_->waker = cx.waker();  // the assignment costs nothing if the waker has not changed
    if (is_first_poll) start_thread();
    return rouse::pending;
  }

  int threads_started() const { return threads_started_; }

 private:
  struct Shared {
    std::mutex mutex;
    bool polled = false;
    bool elapsed = false;
    rouse::Waker waker;
  };

  void start_thread() {
    ++threads_started_;
    std::thread([shared = shared_, deadline = steady_clock::now() + length_] {
      std::this_thread::sleep_until(deadline);
      const std::lock_guard guard(shared->mutex);
      shared->elapsed = true;
      shared->waker.wake();
    }).detach();
  }

  steady_clock::duration length_;
  int threads_started_ = 0;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

/// A coroutine is a future too, and can await any other future.
rouse::Task<> nap_twice() {
  co_await rouse::sleep(150ms);
  co_await Delay(150ms);
}

void expect_300_idle_milliseconds(rouse::Future auto future, int most_polls) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const auto start = steady_clock::now();
  const std::clock_t cpu_at_start = std::clock();
  const int polls = run(future);
  const Milliseconds cpu = 1.0s * (std::clock() - cpu_at_start) / CLOCKS_PER_SEC;
  const Milliseconds passed = steady_clock::now() - start;

  std::cout << "          " << passed.count() << " ms, " << cpu.count() << " ms of CPU, " << polls << " polls\n";
  expect(passed >= 300ms, "it took its 300 ms");
  expect(polls <= most_polls && cpu < passed / 2, "the executor slept meanwhile");
}

void poll_impatiently() {
  Delay delay(100ms);
  const rouse::Waker wakes_nothing;
  rouse::Context cx(wakes_nothing);
  for (int polls = 0; polls < 100 && delay.poll(cx).is_pending();) ++polls;

  // If the delay had kept its first waker, run() would never return.
  expect(run(delay) <= 2, "it woke the latest waker");
  expect(delay.threads_started() == 1, "it started one thread");
}

}  // namespace

int main() {
  std::cout << "A hand-written Delay of 300 ms\n";
  expect_300_idle_milliseconds(Delay(300ms), 2);

  std::cout << "A Task that awaits rouse::sleep and then a Delay, 150 ms each\n";
  expect_300_idle_milliseconds(nap_twice(), 3);

  std::cout << "A Delay of zero\n";
  expect(run(Delay(0ms)) == 1, "it was ready at the first poll");

  std::cout << "A Delay that is polled 100 times with one waker, and then with another\n";
  poll_impatiently();
}
