// Ending the process, and forking it, from the library's own threads.
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>

#include <rouse/rouse.hpp>

#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<> exiting_task() {
  exit_with_3();
  co_return;
}

/// The static objects of a program, in their order of construction.
struct Program {
  /// Stands in for a static object that tasks use, and that is destroyed after the runtime.
  struct Data {
    ~Data() {
      is_gone = true;
      block_on(sleep(20ms));  // gives a running task time to abort, and shows that a destructor may wait
      std::puts("all destroyed");
    }
    std::atomic<bool> is_gone = false;
  };

  static Program& get(const RuntimeOptions& options = {.workers = 2}) {
    static Program program(options);
    return program;
  }

  explicit Program(const RuntimeOptions& options) : runtime(options) {
    std::atomic<bool> is_waiting = false;
    runtime.spawn(join(never.wait(), poll_fn([&](Context&) -> Poll<> { return is_waiting = true, ready; })));
    runtime.spawn([this]() -> Task<> {
      while (!data.is_gone) co_await yield_now();
      std::abort();
    });
    eventually([&] { return is_waiting.load(); });
  }

  Data data;
  Event never;
  Runtime runtime;
};

void check_exits_with_3(ChildBody body) {
  const ChildResult child = run_in_child(body);
  CHECK(child.exit_code == 3);
  CHECK(child.output == "all destroyed\n");
}

TEST_CASE("exit() on any thread of the library ends the process with its status, beside a static runtime") {
  check_exits_with_3([] { Program::get().runtime.block_on(exiting_task()); });
  check_exits_with_3([] { Program::get({.workers = 1}).runtime.block_on(fiber(exit_with_3)); });
  check_exits_with_3([] { Program::get().runtime.block_on(spawn_blocking(exit_with_3)); });
  check_exits_with_3([] { Program::get().runtime.block_on(spawn_blocking(abandonable, exit_with_3)); });
  check_exits_with_3([] {
    Program::get();
    block_on(spawn_blocking(exit_with_3));
  });
  check_exits_with_3([] {
    Runtime other({.workers = 1});
    Program::get().runtime.block_on(shield(other.spawn(exiting_task())));
  });
  check_exits_with_3([] {
    Runtime& runtime = Program::get({.workers = 2, .on_unhandled_exception = [](auto&) { exit_with_3(); }}).runtime;
    runtime.spawn(poll_fn([](Context&) -> Poll<> { throw std::runtime_error("unhandled"); }));
    runtime.run();
  });
  check_exits_with_3([] {
    static std::atomic<bool> is_stuck = false;
    const auto exit_if_stuck = [](const Stall&) {
      if (is_stuck) exit_with_3();
    };
    Program::get({.workers = 2, .on_stall = exit_if_stuck, .stall_threshold = 1ms, .stall_report_gap = 0s})
        .runtime.block_on(fiber([] {
          for (is_stuck = true;;) pause();
        }));
  });
}

TEST_CASE("exit() in a waker on the timer thread does not wait for a clean-up that needs a timer") {
  struct Exiting {
    static void wake() { exit_with_3(); }
  };
  const ChildResult child = run_in_child([] {
    static Runtime runtime({.workers = 1});
    runtime.spawn(finally(sleep(1h), sleep(1ms)));
    const Waker waker = make_waker(std::make_shared<Exiting>());
    Context cx(waker);
    Sleep timer = sleep(1h);
    CHECK(timer.poll(cx).is_pending());
    timer.reset(0s);
    runtime.run();
  });
  CHECK(child.exit_code == 3);
}

TEST_CASE("inside exit() in a task, a handler can use the runtime's other workers, and is told if there are none") {
  static constexpr auto exit_with_handler = [](std::size_t workers) {
    static Runtime runtime({.workers = workers});
    std::atexit([] {
      try {
        runtime.block_on(sleep(1ms));
        runtime.run();
        std::puts("has run");
      } catch (const Cancelled& error) {
        std::puts(error.what());
      }
    });
    runtime.block_on(exiting_task());
  };
  const ChildResult with_peer = run_in_child([] { exit_with_handler(2); });
  CHECK((with_peer.exit_code == 3 && with_peer.printed("has run")));
  const ChildResult alone = run_in_child([] { exit_with_handler(1); });
  CHECK((alone.exit_code == 3 && alone.printed("cancelled")));
}

TEST_CASE("inside exit() in a task, a wait for a task that can never end throws Cancelled") {
  struct Service {
    ~Service() {
      if (spawner) handle = spawner->spawn(sleep(1h));
      try {
        block_on(handle);
      } catch (const Cancelled&) {
        std::puts("cancelled");
      }
    }
    JoinHandle<> handle;
    std::optional<Spawner> spawner;
  };
  const ChildResult child = run_in_child([] {
    static Service spawns_late;
    static Service outlives_runtime;
    static Runtime runtime({.workers = 2});
    static Service awaits_exiting_task;
    spawns_late.spawner = runtime.spawner();
    outlives_runtime.handle = runtime.spawn(sleep(1h));
    const Gate gate;
    awaits_exiting_task.handle = runtime.spawn(finally(gate.wait(), exiting_task()));
    gate.open();
    runtime.run();
  });
  CHECK(child.exit_code == 3);
  CHECK(child.output == "cancelled\ncancelled\ncancelled\n");
}

TEST_CASE("the child of a fork() can exit although a task of its parent waits on a static event") {
  const ChildResult parent = run_in_child([] {
    // _Exit() skips the leak checkers, which would look for the threads that the child lacks.
    std::atexit([] { std::_Exit(EXIT_SUCCESS); });
    static Event never;
    static Runtime runtime({.workers = 1});
    runtime.spawn(never.wait());
    block_until_threads_rest("rouse-");
    const pid_t child = fork();
    if (child == 0) exit_with_3();
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_FALSE(WIFSIGNALED(status));
  });
  CHECK_MESSAGE(parent.succeeded(), parent.output);
}

TEST_CASE("a blocking call or a stall report that destroys its own runtime ends the program with advice") {
  CHECK(run_in_child([] {
          auto runtime = std::make_unique<Runtime>(RuntimeOptions{.workers = 1});
          block_on(runtime->spawn(spawn_blocking([&] { runtime.reset(); })));
        }).aborted_with("would wait for that for ever"));
  CHECK(run_in_child([] {
          std::atomic<Runtime*> made = nullptr;
          const auto destroy = [&](const Stall&) { delete made.load(); };
          made = new Runtime({.workers = 1, .on_stall = destroy, .stall_threshold = 1ms});
          block_on(made.load()->spawn(fiber(pause)));
        }).aborted_with("would wait for that for ever"));
}

/// Forks inside a task, and returns the status of the child, which awaits `in_child`.
int status_of_fork_in_task(const std::function<Task<>()>& in_child) {
  Runtime runtime({.workers = 1});
  block_until_threads_rest("rouse-");
  return runtime.block_on([&]() -> Task<int> {
    const pid_t child = fork();
    if (child == 0) {
      alarm(seconds_before_a_hang / 4);
      co_await in_child();
      std::_Exit(EXIT_SUCCESS);
    }
    int status = -1;
    waitpid(child, &status, 0);
    co_return status;
  });
}

// qemu-user 7.2 aborts when the child of a fork() starts a thread.
TEST_CASE("the child of a fork() in a task is in no task, and aborts with advice if that task then waits" *
          doctest::skip(under_qemu)) {
  const ChildResult child = run_in_child([] {
    CHECK(status_of_fork_in_task([]() -> Task<> {
            CHECK_FALSE(on_worker());
            block_on(join(sleep(1ms), spawn_blocking([] {})));
            Runtime({.workers = 2}).block_on(fiber([] { wait(spawn(sleep(1ms))); }));
            co_return;
          }) == 0);
    const int status = status_of_fork_in_task([]() -> Task<> { co_await yield_now(); });
    CHECK((WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT));
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
  CHECK(child.printed("end it with exec or _exit()"));
}

}  // namespace
}  // namespace rouse::test
