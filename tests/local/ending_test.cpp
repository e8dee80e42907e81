// Shutting a LocalRuntime down, destroying it, and ending or forking the process around it.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <optional>
#include <system_error>
#include <thread>

#include <rouse/rouse.hpp>

#include "support/host.hpp"
#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test::ending {
namespace {

Task<> clean_up(std::thread::id& cleaned_on) {
  co_await sleep(1ms);
  co_await spawn_blocking([] {});
  cleaned_on = std::this_thread::get_id();
}

TEST_CASE("the destructor drains the tasks on its thread, whether or not they have begun") {
  std::thread::id waiting;
  std::thread::id unpolled;
  JoinHandle<> handle;
  {
    LocalRuntime local;
    handle = local.spawn(finally(sleep(1h), clean_up(waiting)));
    local.run_ready();
    local.spawn(finally(sleep(1h), clean_up(unpolled)));
  }
  CHECK(waiting == std::this_thread::get_id());
  CHECK(unpolled == std::this_thread::get_id());
  CHECK_THROWS_AS(handle.take(), Cancelled);
}

TEST_CASE("what another thread spawns while the destructor drains a task is drained on the runtime's thread") {
  std::thread::id cleaned_on;
  {
    LocalRuntime local;
    local.spawn(finally(sleep(1h), spawn_blocking([&] { local.spawn(finally(sleep(1h), clean_up(cleaned_on))); })));
  }
  CHECK(cleaned_on == std::this_thread::get_id());
}

TEST_CASE("tasks do not see the exception that destroys their runtime") {
  int in_flight = -1;
  const auto throw_past_runtime = [&] {
    LocalRuntime local;
    local.spawn(
        finally(sleep(1h), poll_fn([&](Context&) -> Poll<> { return in_flight = std::uncaught_exceptions(), ready; })));
    throw std::runtime_error("past");
  };
  CHECK_THROWS(throw_past_runtime());
  CHECK(in_flight == 0);
}

TEST_CASE("shutdown runs the tasks while it waits, and then cancels those that are left") {
  LocalRuntime local;
  auto quick = local.spawn(sleep(1ms));
  SUBCASE("all end") { CHECK(local.shutdown(1h)); }
  SUBCASE("one is left, which the host's loop drains") {
    std::thread::id cleaned_on;
    auto endless = local.spawn(finally(sleep(1h), clean_up(cleaned_on)));
    local.block_on(borrow(quick));
    CHECK(!local.shutdown(2ms));
    CHECK_THROWS_AS(host_until_end(local, std::move(endless)), Cancelled);
    CHECK(cleaned_on == std::this_thread::get_id());
  }
  SUBCASE("one never stops yielding") {
    local.spawn([]() -> Task<> {
      for (;;) co_await yield_now();
    });
    local.block_on(borrow(quick));
    CHECK(!local.shutdown(2ms));
  }
  CHECK(quick.is_finished());
  CHECK_THROWS_AS(local.block_on(sleep(1h)), Cancelled);
}

TEST_CASE("another thread may shut it down, and waits while its own thread runs the tasks") {
  LocalRuntime local;
  SUBCASE("all end") {
    auto quick = local.spawn(sleep(1ms));
    const std::jthread other([&] { CHECK(local.shutdown(1h)); });
    host_until_end(local, std::move(quick));
  }
  SUBCASE("block_on is cancelled") {
    const Gate never;
    const std::jthread other([&] {
      never.block_until_polled();
      CHECK(!local.shutdown(0s));
    });
    CHECK_THROWS_AS(local.block_on(never.wait()), Cancelled);
  }
}

TEST_CASE("spawners, wakers and sockets may outlive it") {
  const Gate gate;
  std::optional<LocalRuntime> local(std::in_place);
  const Spawner spawner = local->spawner();
  local->spawn(gate.wait());
  const Connection ends = local->block_on(connect_pair());
  local.reset();

  gate.open();
  CHECK_THROWS_AS(spawner.spawn(sleep(1h)).take(), Cancelled);
  std::array<char, 1> byte{};
  CHECK(block_on(ends.server.read(byte)).error() == Errc::runtime_gone);
}

TEST_CASE("another thread may destroy it only when it has no task, and a task may not") {
  auto idle = std::make_unique<LocalRuntime>();
  idle->block_on(sleep(1ms));
  std::jthread([&] { idle.reset(); }).join();

  CHECK(run_in_child([] {
          auto local = std::make_unique<LocalRuntime>();
          local->spawn(sleep(1h));
          std::jthread([&] { local.reset(); }).join();
        }).aborted_with("was destroyed on another thread"));
  CHECK(run_in_child([] {
          auto local = std::make_unique<LocalRuntime>();
          local->block_on(poll_fn([&](Context&) -> Poll<> { return local.reset(), ready; }));
        }).aborted_with("was destroyed inside one of its own tasks"));
}

LocalRuntime& static_runtime() {
  static Event never;
  static LocalRuntime local;
  local.spawn(never.wait());
  local.run_ready();
  return local;
}

TEST_CASE("exit() ends the process from a task, from a blocking call and from the host") {
  for (const ChildBody body : {
           +[] { static_runtime().block_on(poll_fn([](Context&) -> Poll<> { exit_with_3(); })); },
           +[] { static_runtime().block_on(spawn_blocking(exit_with_3)); },
           +[] { static_runtime(), exit_with_3(); },
       }) {
    const ChildResult child = run_in_child(body);
    CHECK(child.exit_code == 3);
    CHECK(child.output == "");
  }
}

TEST_CASE("after exit() from a blocking call, later destructors wait for the current poll, and for no task") {
  const ChildResult child = run_in_child([] {
    static std::atomic<bool> is_polling = false;
    static JoinHandle<> endless;
    std::atexit([] {
      std::puts(is_polling ? "during a poll" : "between polls");
      try {
        block_on(endless);
      } catch (const Cancelled&) {
        std::puts("cancelled");
      }
    });
    LocalRuntime& local = static_runtime();
    endless = local.spawn(sleep(1h));
    local.spawn(spawn_blocking([] { eventually([] { return is_polling.load(); }), exit_with_3(); }));
    local.block_on([]() -> Task<> {
      for (;; co_await yield_now()) {
        is_polling = true;
        std::this_thread::sleep_for(20ms);
        is_polling = false;
      }
    });
  });
  CHECK(child.output == "between polls\ncancelled\n");
}

TEST_CASE("after exit() from a task, an exit handler may use a new local runtime") {
  CHECK(run_in_child([] {
          std::atexit([] {
            LocalRuntime().block_on([]() -> Task<> { co_await spawn(yield_now()); });
            std::puts("awaited");
          });
          static_runtime().block_on(poll_fn([](Context&) -> Poll<> { exit_with_3(); }));
        }).output == "awaited\n");
}

TEST_CASE("the child of a fork() is refused, and leaves the parent's runtime alone") {
  CHECK(run_in_child([] {
          std::optional<LocalRuntime> local(std::in_place);
          auto queued = local->spawn(yield_now());
          if (fork() == 0) {
            try {
              local->run_ready();
            } catch (const UsageError&) {
              local.reset();
              LocalRuntime().block_on(yield_now());
              std::_Exit(0);
            }
            std::_Exit(1);
          }
          int status = -1;
          ::wait(&status);
          CHECK(status == 0);
          host_until_end(*local, std::move(queued));
        }).succeeded());
}

// UBSan needs a pipe to check a virtual call, and reports an error if it gets none.
TEST_CASE("the constructor says so when it can open no descriptor" * doctest::skip(under_asan)) {
  CHECK(run_in_child([] {
          rlimit before{};
          getrlimit(RLIMIT_NOFILE, &before);
          const rlimit none{.rlim_cur = 0, .rlim_max = before.rlim_max};
          setrlimit(RLIMIT_NOFILE, &none);
          try {
            const LocalRuntime local;
          } catch (const std::system_error& error) {
            setrlimit(RLIMIT_NOFILE, &before);
            std::puts(error.what());
          }
        }).printed("a LocalRuntime cannot open its descriptors: Too many open files"));
}

}  // namespace
}  // namespace rouse::test::ending
