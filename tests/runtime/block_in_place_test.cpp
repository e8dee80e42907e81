#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <latch>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<int> after_a_while(int value) {
  co_await sleep(100us);
  co_return value;
}

/// Blocks until another task has run, which on one worker needs another thread.
int through_another_task(int value) {
  return block_in_place([&] { return block_on(spawn(after_a_while(value))); });
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

TEST_CASE("block_in_place only calls its function outside a task, and gives any kind of result") {
  int place = 0;
  CHECK(&block_in_place([&]() -> int& { return place; }) == &place);
  CHECK(*block_in_place([] { return std::make_unique<int>(3); }) == 3);
  CHECK(block_in_place([] { return block_on(after_a_while(4)); }) == 4);
}

TEST_CASE("other tasks run during block_in_place in a coroutine, a fiber and a fork, nested or throwing") {
  on_each_runtime([](Runtime& runtime) {
    const auto fork = [](int value) -> Task<int> { co_return through_another_task(value); };
    runtime.block_on([&]() -> Task<> {
      const std::thread::id thread = std::this_thread::get_id();
      CHECK(through_another_task(1) == 1);
      CHECK(block_in_place([] { return through_another_task(2); }) == 2);
      CHECK(block_in_place([&] { return runtime.block_on(fork(3)); }) == 3);
      CHECK(block_in_place([&] { return block_on(parallel(fork(1), fork(2))); }) == std::tuple(1, 2));
      CHECK_THROWS_WITH(block_in_place([] { throw std::runtime_error(std::to_string(through_another_task(4))); }), "4");
      CHECK(std::this_thread::get_id() == thread);
      CHECK(on_worker());
      CHECK_MISUSE(block_on(sleep(0s)), "inside a task");

      auto on_a_fiber = fiber([] { return through_another_task(5) + wait(after_a_while(1)); });
      const int from_fiber = co_await on_a_fiber;
      CHECK(from_fiber == 6);
      const auto forks = co_await parallel(fork(1), parallel(fork(2), fork(3)), fork(4));
      CHECK(forks == std::tuple(1, std::tuple(2, 3), 4));
    });
    CHECK(runtime.metrics().blocked_in_place == 0);
  });
}

TEST_CASE("the forks on offer and the task in the LIFO slot run during block_in_place") {
  std::latch others_ran(2);
  Event event;
  Runtime runtime({.workers = 2});
  const auto woken = [&]() -> Task<> {
    co_await event.wait();
    others_ran.count_down();
  };
  const auto blocks = [&]() -> Task<> {
    event.set();
    block_in_place([&] { others_ran.wait(); });
    co_return;
  };
  runtime.spawn(woken());
  block_until_threads_rest("rouse-");
  runtime.block_on(parallel(blocks(), woken()));
  runtime.run();
  CHECK(runtime.metrics().tasks_alive == 0);
}

TEST_CASE("one worker runs one task at a time, while hundreds block in place at once") {
  static constexpr int tasks = 200;
  std::latch all_blocked(tasks);
  int steps = 0;  // ThreadSanitizer would report a race on this.
  std::atomic<int> running = 0;
  Runtime runtime({.workers = 1, .max_blocking_threads = 1});
  const auto step = [&] {
    CHECK(++running == 1);
    ++steps;
    std::this_thread::yield();
    --running;
  };
  for (int task = 0; task < tasks; ++task) {
    runtime.spawn([&]() -> Task<> {
      step();
      block_in_place([&] { all_blocked.arrive_and_wait(); });
      for (int round = 0; round < 5; ++round) {
        step();
        block_in_place([] {});
        co_await yield_now();
      }
    });
  }
  runtime.run();
  CHECK(steps == 6 * tasks);
}

TEST_CASE("a task goes on after block_in_place although its worker is stuck, waiting for that very task") {
  for (const std::size_t workers : {1, 2}) {
    for (const bool yields_afterwards : {false, true}) {
      std::mutex mutex;
      std::latch all_stuck(static_cast<std::ptrdiff_t>(workers));
      Runtime runtime({.workers = workers, .histograms = true});
      runtime.start_tracing();
      const auto contend = [&]() -> Task<> {
        all_stuck.count_down();
        const std::lock_guard guard(mutex);
        co_return;
      };
      const auto hold = [&]() -> Task<int> {
        {
          const std::lock_guard guard(mutex);
          block_in_place([&] {
            for (std::size_t task = 0; task < workers; ++task) spawn(contend());
            all_stuck.wait();
          });
          CHECK(on_worker());
          CHECK(block_in_place([] { return 1; }) == 1);
        }
        if (yields_afterwards) co_await parallel(yield_now(), after_a_while(0));
        co_return 1;
      };
      const auto other = []() -> Task<int> { co_return 2; };
      CHECK(runtime.block_on(parallel(hold(), other())) == std::tuple(1, 2));
      runtime.run();
      CHECK(runtime.metrics().tasks_alive == 0);
    }
  }
}

TEST_CASE("a runtime's first socket, and blocking calls, work inside block_in_place") {
  on_each_runtime([](Runtime& runtime) {
    runtime.block_on([]() -> Task<> {
      auto [near, far] = *UnixStream::pair();
      std::array<char, 1> byte{};
      const auto send_later = [](UnixStream& stream) -> Task<> {
        co_await sleep(1ms);
        auto send = spawn_blocking([&] { return write(stream.native_handle(), "x", 1); });
        co_await send;
      };
      const auto exchange = [&](UnixStream& from, UnixStream& to) { block_on(join(to.read(byte), send_later(from))); };
      block_in_place(std::bind_front(exchange, std::ref(far), std::ref(near)));
      CHECK(byte[0] == 'x');
      co_return;
    });
  });
}

TEST_CASE("what would hang inside block_in_place is refused") {
  Runtime runtime({.workers = 1});
  runtime.block_on(fiber([&] {
    block_in_place([&] {
      CHECK_MISUSE(runtime.run(), "would wait for that task");
      CHECK_MISUSE(runtime.shutdown(1h), "would wait for that task");
      CHECK_MISUSE(wait(yield_now()), "outside a fiber");
    });
  }));

  struct Blocks {
    void wake() const {
      CHECK_MISUSE(block_in_place([] {}), "inside the waker");
      event.set();
    }
    Event& event;
  };
  runtime.block_on([]() -> Task<> {
    Event woken;
    const Waker waker = make_waker(std::make_shared<Blocks>(Blocks{woken}));
    auto [near, far] = *UnixStream::pair();
    std::array<char, 1> byte{};
    auto read = near.read(byte);
    Context cx(waker);
    CHECK(read.poll(cx).is_pending());
    CHECK(write(far.native_handle(), "x", 1) == 1);
    co_await woken.wait();
  });
}

TEST_CASE("a task that blocks in place is in dumps and metrics, is no stall, and is waited for by a shutdown") {
  std::latch may_return(1);
  std::atomic<int> stalls = 0;
  bool child_ran = false;
  JoinHandle<> task;
  {
    Runtime runtime({.workers = 1,
                     .on_stall = [&](const Stall& stall) { stalls += stall.undrained.empty() ? 0 : 1; },
                     .stall_threshold = 1ms});
    task = runtime.spawn([&]() -> Task<> {
      block_in_place([&] {
        may_return.wait();
        block_on(shield(scope([&](Scope& children) -> Task<> {
          children.spawn(after_a_while(1));
          child_ran = co_await spawn(after_a_while(1)) == 1;
        })));
      });
      co_await sleep(1h);
    });
    block_until_threads_rest("rouse-0");
    CHECK(runtime.metrics().blocked_in_place == 1);
    const Dump dump = runtime.dump();
    REQUIRE(dump.groups.size() == 1);
    CHECK(dump.groups[0].status == TaskStatus::running);
    CHECK_FALSE(runtime.shutdown(0s));
    may_return.count_down();
  }
  CHECK(child_ran);
  CHECK(stalls == 0);
  CHECK_THROWS_AS(task.take(), Cancelled);
}

TEST_CASE("each of a worker's threads runs the hooks, and the spare ones end when they have been idle") {
  static constexpr int tasks = 8;
  static thread_local bool has_started = false;
  std::atomic<int> alive = 0;
  {
    std::latch all_blocked(tasks);
    Runtime runtime({.workers = 1,
                     .on_thread_start =
                         [&](std::size_t index) {
                           has_started = index == 0;
                           ++alive;
                         },
                     .on_thread_stop = [&](std::size_t) { --alive; },
                     .blocking_idle_time = 1ms});
    for (int task = 0; task < tasks; ++task) {
      runtime.spawn([&]() -> Task<> {
        CHECK(has_started);
        block_in_place([&] { all_blocked.arrive_and_wait(); });
        co_return;
      });
    }
    runtime.run();
    eventually([&] { return alive <= 2; });  // the first thread, and the one that has the core
    CHECK(runtime.block_on([]() -> Task<int> { co_return through_another_task(1); }) == 1);
  }
  CHECK(alive == 0);
}

TEST_CASE("exit() and fork() work inside block_in_place") {
  const ChildResult child = run_in_child([] {
    static Runtime runtime({.workers = 1});
    runtime.block_on([]() -> Task<> {
      const pid_t forked = block_in_place(fork);
      if (forked == 0) _exit(on_worker() ? 1 : 5);
      int status = 0;
      waitpid(forked, &status, 0);
      block_in_place([&] { std::exit(WEXITSTATUS(status)); });  // NOLINT(concurrency-mt-unsafe): the test is of this
      co_return;
    });
  });
  CHECK(child.exit_code == 5);
}

TEST_CASE("pin_workers gives each worker one of the allowed CPUs, except while it blocks in place") {
  std::jthread([] {
    std::vector<int> allowed = allowed_cpus();
    // The second round leaves out the first CPU, as a container or taskset may.
    for (int round = 0; round < 2; ++round) {
      std::array<std::vector<int>, 3> cpus_of;
      std::mutex mutex;
      Runtime runtime({.workers = cpus_of.size(),
                       .on_thread_start =
                           [&](std::size_t index) {
                             const std::lock_guard guard(mutex);
                             cpus_of.at(index) = allowed_cpus();
                           },
                       .pin_workers = true});
      runtime.block_on([&]() -> Task<> {
        const std::vector<int> before = allowed_cpus();
        CHECK(before.size() == 1);
        CHECK(block_in_place(allowed_cpus) == allowed);
        CHECK(allowed_cpus() == before);
        const std::vector<int> of_blocking_call = co_await spawn_blocking(allowed_cpus);
        CHECK(of_blocking_call == allowed);
      });
      const std::lock_guard guard(mutex);
      for (std::size_t index = 0; index < cpus_of.size(); ++index)
        CHECK(cpus_of.at(index) == std::vector{allowed[index % allowed.size()]});

      if (allowed.size() > 1) allowed.erase(allowed.begin());
      cpu_set_t fewer{};
      for (const int cpu : allowed) CPU_SET(cpu, &fewer);
      sched_setaffinity(0, sizeof fewer, &fewer);
    }
  }).join();
}

}  // namespace
}  // namespace rouse::test
