// `to_awaitable` and `to_std_future`, which give a task's outcome to code outside the library.
#include <atomic>
#include <coroutine>
#include <cstdint>
#include <functional>
#include <future>
#include <latch>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "flow/foreign.hpp"
#include "flow/steps.hpp"

namespace rouse::test::foreign {
namespace {

using Job = std::function<void()>;

/// Awaits the task, and writes what came of it.
Detached observe(JoinHandle<int> handle, std::promise<std::string> seen) {
  std::string text;
  try {
    const int number = co_await to_awaitable(std::move(handle));
    text = std::to_string(number);
  } catch (const Cancelled&) {
    text = "cancelled";
  } catch (const std::exception& exception) {
    text = exception.what();
  }
  seen.set_value(text + (on_worker() ? " on a worker" : " here"));
}

std::future<std::string> observed(JoinHandle<int> handle) {
  std::promise<std::string> seen;
  std::future<std::string> text = seen.get_future();
  observe(std::move(handle), std::move(seen));
  return text;
}

TEST_CASE("to_awaitable gives each outcome, on the worker that finishes the task") {
  on_each_runtime([](Runtime& runtime) {
    const Gate first;
    const Gate second;
    auto number = observed(runtime.spawn(after(first, 1)));
    auto failure = observed(runtime.spawn(fail_after(second, "failed")));
    auto endless = observed(runtime.spawn(forever()));
    first.open();
    second.open();
    CHECK(number.get() == "1 on a worker");
    CHECK(failure.get() == "failed on a worker");

    JoinHandle<int> finished = runtime.spawn(value(2));
    eventually([&] { return finished.is_finished(); });
    CHECK(observed(std::move(finished)).get() == "2 here");
    CHECK(observed({}).get().find("JoinHandle is empty") != std::string::npos);

    runtime.shutdown(0s);
    CHECK(endless.get() == "cancelled on a worker");
    CHECK(observed(runtime.spawn(value(3))).get().starts_with("cancelled"));
  });
}

TEST_CASE("a task that finishes just before await_suspend keeps the foreign coroutine from suspending") {
  std::latch has_ended(1);
  Runtime runtime({.workers = 1});
  const Gate gate;
  JoinHandle<int> handle = runtime.spawn(after(gate, 1));
  handle.on_done([&] { has_ended.count_down(); });
  auto awaiter = to_awaitable(std::move(handle));
  CHECK_FALSE(awaiter.await_ready());
  gate.open();
  has_ended.wait();
  CHECK_FALSE(awaiter.await_suspend(std::noop_coroutine()));
  CHECK(awaiter.await_resume() == 1);
}

Detached await_in_a_loop(Spawner spawner, int rounds, std::promise<int> total) {
  int sum = 0;
  for (int round = 0; round < rounds; ++round) sum += co_await to_awaitable(spawner.spawn(value(1)));
  total.set_value(sum);
}

TEST_CASE("a foreign coroutine may await tasks in a long loop") {
  on_each_runtime([](Runtime& runtime) {
    std::promise<int> total;
    std::future<int> sum = total.get_future();
    await_in_a_loop(runtime.spawner(), scaled(10'000), std::move(total));
    CHECK(sum.get() == scaled(10'000));
  });
}

Lazy await_task(JoinHandle<int> handle) { co_return co_await to_awaitable(std::move(handle)); }

Lazy await_task(JoinHandle<int> handle, const std::function<void(Job)>& post) {
  co_return co_await to_awaitable(std::move(handle), post);
}

TEST_CASE("a task awaits a foreign coroutine that awaits a task, in a simulation") {
  const auto test = []() -> Task<int> { co_return co_await from_awaitable(await_task(spawn(value(5)))); };
  for (std::uint64_t seed = 1; seed <= 50; ++seed) CHECK(simulate(seed, test) == 5);
}

TEST_CASE("a foreign coroutine may drop a future that is under way, or block in place, on the worker") {
  const auto body = [](JoinHandle<int> handle, std::promise<int> seen) -> Detached {
    co_await to_awaitable(std::move(handle));
    std::atomic<int> count = 0;
    {
      auto dropped = shield(count_up(count));
      CHECK(Poller().poll(dropped).is_pending());
    }
    seen.set_value(count + block_in_place([] { return block_on(spawn(value(1))); }));
  };
  on_each_runtime([&](Runtime& runtime) {
    const Gate gate;
    std::promise<int> seen;
    std::future<int> sum = seen.get_future();
    body(runtime.spawn(after(gate, 0)), std::move(seen));
    gate.open();
    CHECK(sum.get() == 2);
  });
}

TEST_CASE("destroying a suspended foreign coroutine cancels its task, and drops no exception") {
  Unhandled unhandled;
  {
    Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
    Census census;
    await_task(runtime.spawn(forever(census.token()))).start();
    eventually([&] { return census.alive() == 0; });

    const Gate gate;
    JoinHandle<int> shielded = runtime.spawn(shield(fail_after(gate, "late")));
    gate.block_until_polled();
    await_task(std::move(shielded)).start();
    gate.open();
  }
  CHECK(unhandled.messages() == Strings{"late"});
}

TEST_CASE("an exception that escapes from the foreign coroutine, or from post, goes to the handler") {
  Unhandled unhandled;
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  const std::function<void(Job)> refuse = [](const Job&) { throw std::runtime_error("post"); };
  const Gate first;
  const Gate second;
  Lazy escaping = await_task(runtime.spawn(fail_after(first, "escaped")));
  Lazy refused = await_task(runtime.spawn(after(second, 0)), refuse);
  escaping.start();
  refused.start();
  first.open();
  eventually([&] { return unhandled.messages().size() == 1; });
  second.open();
  eventually([&] { return unhandled.messages().size() == 2; });
  CHECK(unhandled.messages() == Strings{"escaped", "post"});
  CHECK_FALSE(refused.is_done());
  CHECK_MISUSE(static_cast<void>(to_awaitable(runtime.spawn(value(0)), std::function<void(Job)>())), "empty function");
}

TEST_CASE("with a post, the foreign coroutine goes on only when its executor runs the job") {
  Unhandled unhandled;
  std::promise<Job> posted;
  const std::function<void(Job)> post = [&](Job job) { posted.set_value(std::move(job)); };
  Runtime runtime({.workers = 1, .on_unhandled_exception = unhandled.handler()});
  const Gate gate;
  auto coroutine = std::make_unique<Lazy>(await_task(runtime.spawn(fail_after(gate, "failed")), post));
  coroutine->start();
  gate.open();
  const Job job = posted.get_future().get();
  CHECK_FALSE(coroutine->is_done());
  SUBCASE("the job resumes it") {
    CHECK_THROWS_WITH(job(), "failed");
    coroutine.reset();
    CHECK(unhandled.messages().empty());
  }
  SUBCASE("it is destroyed first") {
    coroutine.reset();
    job();
    CHECK(unhandled.messages() == Strings{"failed"});
  }
}

TEST_CASE("a post may run its job at once") {
  std::latch has_run(1);
  const std::function<void(Job)> post = [&](const Job& job) {
    job();
    has_run.count_down();
  };
  Runtime runtime({.workers = 1});
  const Gate gate;
  Lazy coroutine = await_task(runtime.spawn(after(gate, 4)), post);
  coroutine.start();
  gate.open();
  has_run.wait();
  CHECK(coroutine.await_resume() == 4);
}

TEST_CASE("with a post, the coroutine and then its executor may be destroyed while the task finishes") {
  Runtime runtime({.workers = 1});
  Census census;
  for (int round = 0; round < 2000; ++round) {
    std::vector<Job> queue;  // Only the destruction of the coroutine orders the accesses to it.
    const std::function<void(Job)> post = [&queue](Job job) { queue.push_back(std::move(job)); };
    const Gate gate;
    {
      Lazy coroutine = await_task(runtime.spawn(after(gate, 0, census.token())), post);
      coroutine.start();
      gate.open();
      while (round % 2 == 0 && census.alive() > 0) std::this_thread::yield();
    }
    CHECK(queue.size() <= 1);
    for (const Job& job : queue) job();
    while (census.alive() > 0) std::this_thread::yield();
  }
}

TEST_CASE("to_std_future gives each outcome, and outlives the runtime") {
  std::future<int> endless;
  std::future<std::unique_ptr<int>> boxed;
  {
    Runtime runtime({.workers = 1});
    const Gate gate;
    std::future<void> nothing = to_std_future(runtime.spawn(gate.wait()));
    CHECK(nothing.wait_for(0s) == std::future_status::timeout);
    gate.open();
    nothing.get();

    JoinHandle<int> failed = runtime.spawn(failing("failed"));
    eventually([&] { return failed.is_finished(); });
    CHECK_THROWS_WITH(to_std_future(std::move(failed)).get(), "failed");
    CHECK_MISUSE(to_std_future(JoinHandle<int>()), "JoinHandle is empty");

    JoinHandle<int> cancelled = runtime.spawn(forever());
    cancelled.cancel();
    CHECK_THROWS_AS(to_std_future(std::move(cancelled)).get(), Cancelled);

    boxed = to_std_future(runtime.spawn([]() -> Task<std::unique_ptr<int>> { co_return std::make_unique<int>(6); }));
    boxed.wait();
    endless = to_std_future(runtime.spawn(forever()));
  }
  CHECK(*boxed.get() == 6);
  CHECK_THROWS_AS(endless.get(), Cancelled);
}

TEST_CASE("a thread may read the exception of a std::future while the worker is still dropping the promise") {
  Runtime runtime({.workers = 1});
  for (int round = 0; round < 1000; ++round) {
    const Gate gate;
    std::future<int> failure = to_std_future(runtime.spawn(fail_after(gate, "failed")));
    gate.open();
    CHECK_THROWS_WITH(failure.get(), "failed");
  }
}

TEST_CASE("dropping the std::future leaves the task running") {
  std::latch has_ended(1);
  Runtime runtime({.workers = 1});
  const Gate gate;
  std::atomic<int> count = 0;
  JoinHandle<> handle = runtime.spawn([&]() -> Task<> {
    co_await gate.wait();
    co_await count_up(count);
  });
  handle.on_done([&] { has_ended.count_down(); });
  to_std_future(std::move(handle));
  gate.open();
  has_ended.wait();
  CHECK(count == 1);
}

}  // namespace
}  // namespace rouse::test::foreign
