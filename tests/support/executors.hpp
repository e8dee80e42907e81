// For tests of futures that must behave the same wherever they are polled.
#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <utility>
#include <vector>

#include <rouse/core/block_on.hpp>
#include <rouse/core/poll_fn.hpp>
#include <rouse/coro/task.hpp>
#include <rouse/fiber/fiber.hpp>

#include "support/host.hpp"
#include "support/runtimes.hpp"

namespace rouse::test {

/// Runs the concurrent parts of a test, which need not know what runs them.
class Executor {
 public:
  /// One concurrent part of a test. A body and its captures are destroyed when the body ends.
  using Body = std::function<Task<>()>;
  using Start = std::function<JoinHandle<>(Body)>;

  /// Each body gets a plain thread, under `block_on`.
  Executor() = default;
  explicit Executor(Start start) : start_(std::move(start)) {}

  void start(Body body) {
    if (start_) return tasks_.push_back(start_(std::move(body)));
    threads_.push_back(
        std::async(std::launch::async, [body = std::move(body)]() mutable { block_on(std::exchange(body, {})); }));
  }

  /// Waits for every body, and rethrows a body's exception.
  void join() {
    for (JoinHandle<>& task : std::exchange(tasks_, {})) block_on(task);
    for (std::future<void>& thread : std::exchange(threads_, {})) thread.get();
  }

 private:
  Start start_;
  std::vector<JoinHandle<>> tasks_;
  std::vector<std::future<void>> threads_;
};

/// Runs `body` on the calling fiber, with a separate `wait` for each poll. So every future in `body` is polled on the
/// fiber's stack, and each wait is a stack switch.
inline void run_step_by_step(const Executor::Body& body) {
  Task<> task = body();
  for (bool has_ended = false; !has_ended;) {
    wait(poll_fn([&, is_polled = false](Context& cx) mutable -> Poll<> {
      if (std::exchange(is_polled, true)) return ready;
      has_ended = task.poll(cx).is_ready();
      return has_ended ? Poll<>(ready) : pending;
    }));
  }
}

/// Runs `test` once for each way to run a body. A new kind of executor needs adding only here.
inline void on_each_executor(const std::function<void(Executor&)>& test) {
  const auto run = [&](doctest::String bodies_are, Executor executor) {
    CAPTURE(bodies_are);
    test(executor);
    executor.join();
  };

  on_each_runtime([&](Runtime& runtime) {
    run("tasks", Executor([&](Executor::Body body) { return runtime.spawn(std::move(body)); }));
    run("fibers", Executor([&](Executor::Body body) {
          return runtime.spawn(fiber([body = std::move(body)] { run_step_by_step(body); }));
        }));
  });
  run("threads under block_on", Executor());
  const HostThread host;
  run("tasks of a local runtime", Executor([&](Executor::Body body) { return host.local().spawn(std::move(body)); }));

  Runtime even({.workers = 1});
  Runtime odd({.workers = 1});
  std::size_t started = 0;
  run("tasks of two runtimes",
      Executor([&](Executor::Body body) { return (started++ % 2 == 0 ? even : odd).spawn(std::move(body)); }));
}

}  // namespace rouse::test
