// Scenarios for the adapters to other libraries' coroutines, callbacks and futures.
#include <coroutine>
#include <future>
#include <thread>

#include "settings.hpp"

namespace stress {
namespace {

using rouse::Task;

/// Stands for another library, which runs jobs on a thread of its own.
class ForeignLoop {
 public:
  ~ForeignLoop() { ends_.first.close(); }
  void post(std::function<void()> job) const { ends_.first.try_send(std::move(job)).value(); }

 private:
  using Job = std::function<void()>;

  std::pair<rouse::Sender<Job>, rouse::Receiver<Job>> ends_ = rouse::unbounded_channel<Job>();
  std::jthread thread_{[this] {
    while (const std::optional<Job> job = rouse::block_on(ends_.second.recv())) (*job)();
  }};
};

struct ForeignIncrement {
  bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> waiting) const {
    loop->post([waiting] { waiting.resume(); });
  }
  int await_resume() const { return ++*count; }

  const ForeignLoop* loop;
  int* count;
};

/// The other thread changes `count`, which is safe only because each drain waits for that thread.
Task<> await_foreign_work(const ForeignLoop& loop, Random random) {
  int count = 0;
  for (int expected = 0; expected < 20;) {
    std::atomic<bool> is_aborted = false;
    const auto start = [&](const rouse::Completion<int>& done) {
      loop.post(
          [&, done] { is_aborted ? done.fail(std::make_error_code(std::errc::operation_canceled)) : done(++count); });
    };
    const auto abort = [&] { require(!is_aborted.exchange(true), "an operation is cancelled once"); };
    const ForeignIncrement increment{&loop, &count};
    rouse::Result<int> result;
    if (random.one_in(2)) {
      result = co_await rouse::timeout(random.patience(30us), rouse::from_awaitable(increment));
    } else {
      result = co_await rouse::timeout(random.patience(30us), rouse::from_callback<int>(start, abort));
    }
    if (result) ++expected;
    require(count == expected && result.value_or(count) == count, "foreign work gives a result if and only if it ran");
  }
}

/// A coroutine of another library, which starts at once and which nobody owns.
struct ForeignCoroutine {
  struct promise_type {
    ForeignCoroutine get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { fail("to_awaitable throws only Cancelled"); }
  };
};

constexpr int was_cancelled = -1;

ForeignCoroutine relay_result(rouse::JoinHandle<int> task, const ForeignLoop* loop, std::promise<int> result) {
  const auto post = [loop](std::function<void()> job) { loop->post(std::move(job)); };
  int number = was_cancelled;
  try {
    if (loop) {
      number = co_await rouse::to_awaitable(std::move(task), post);
    } else {
      number = co_await rouse::to_awaitable(std::move(task));
    }
  } catch (const rouse::Cancelled&) {
    number = was_cancelled;
  }
  result.set_value(number);
}

Task<int> number_after_a_nap(int number, Random random) {
  co_await rouse::sleep(random.up_to(1ms));
  co_return number;
}

}  // namespace

void foreign_work(ScenarioArgs args) {
  const ForeignLoop loop;
  run_in_each_setting(args, [&](Tally&, Random random) {
    return several(4, random, [&](int, Random own) { return await_foreign_work(loop, own); });
  });
}

void foreign_waiters(ScenarioArgs args) {
  const ForeignLoop loop;
  const bool shuts_down_early = args.random.one_in(2);
  std::vector<std::future<int>> results(100);
  {
    rouse::Runtime runtime({.workers = args.runtime.workers(), .on_unhandled_exception = fail_for_unhandled});
    for (int i = 0; i < std::ssize(results); ++i) {
      rouse::JoinHandle<int> task = runtime.spawn(number_after_a_nap(i, args.random.fork()));
      spin_for(args.random.up_to(20us));
      if (args.random.one_in(3)) {
        results[i] = rouse::to_std_future(std::move(task));
      } else {
        std::promise<int> result;
        results[i] = result.get_future();
        relay_result(std::move(task), args.random.one_in(2) ? &loop : nullptr, std::move(result));
      }
    }
    if (!shuts_down_early) runtime.run();
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    int number = 0;
    try {
      number = results[i].get();
    } catch (const rouse::Cancelled&) {
      number = was_cancelled;
    }
    require(number == i || (shuts_down_early && number == was_cancelled), "a foreign waiter learns its task's outcome");
  }
}

}  // namespace stress
