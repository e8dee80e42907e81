// Driving a LocalRuntime, by block_on and from a host's loop.
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>
#include <tuple>
#include <vector>

#include <rouse/rouse.hpp>

#include "support/host.hpp"
#include "support/loopback.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"
#include "support/tasks.hpp"

namespace rouse::test::driving {
namespace {

/// Counts the calls of `note`, each of which must come from the thread that made this object.
struct OnOneThread {
  void note() {
    CHECK(std::this_thread::get_id() == owner);
    ++notes;
  }
  Task<> note_twice() {
    note();
    co_await sleep(100us);
    note();
  }

  std::thread::id owner = std::this_thread::get_id();
  int notes = 0;
};

Task<> use_everything(OnOneThread& here) {
  co_await spawn(here.note_twice());
  co_await parallel(here.note_twice(), here.note_twice());
  auto children = scope([&](Scope& tasks) -> Task<> {
    tasks.spawn(here.note_twice());
    co_return;
  });
  co_await children;
  auto on_fiber = fiber([&] { wait(here.note_twice()); });
  co_await on_fiber;

  const std::thread::id blocking = co_await spawn_blocking(std::this_thread::get_id);
  CHECK(blocking != here.owner);
  here.note();

  auto [sender, receiver] = channel<int>(1);
  const std::jthread outside([&to = sender] { block_on(to.send(7)).value(); });
  const auto received = co_await receiver.recv();
  CHECK(*received == 7);
  here.note();

  Connection ends = co_await connect_pair();
  const std::string text = numbered_text(1'000'000);
  auto reader = spawn(read_to_end(ends.server));
  (co_await ends.client.write_all(text)).value();
  ends.client.close();
  const std::string echoed = co_await reader;
  CHECK(echoed == text);
  here.note();
}

TEST_CASE("timers, sockets, channels, fibers, scopes, forks and blocking calls work, and tasks stay on one thread") {
  LocalRuntime local;
  OnOneThread here;
  SUBCASE("under block_on") { local.block_on(use_everything(here)); }
  SUBCASE("in a host's loop") { host_until_end(local, local.spawn(use_everything(here))); }
  CHECK(here.notes == 13);
  CHECK(local.metrics().tasks_alive == 0);
}

TEST_CASE("block_on gives a result or throws, and leaves the other tasks for later") {
  LocalRuntime local;
  const Gate gate;
  auto waiting = local.spawn(gate.wait());
  CHECK(gate.polls() == 0);
  CHECK(local.block_on(value(3)) == 3);
  CHECK(gate.polls() == 1);
  CHECK_THROWS_WITH(local.block_on([]() -> Task<> { co_return throw std::runtime_error("inner"); }), "inner");
  CHECK(!waiting.is_finished());
  gate.open();
  local.block_on(waiting);

  local.spawn(yield_for_ever());
  local.block_on(sleep(1ms));
  CHECK(is_readable(local.fd()));
}

TEST_CASE("a runtime whose tasks need no other thread starts none") {
  CHECK(run_in_child([] {
          const auto before = count_threads();
          LocalRuntime local;
          CHECK(local.block_on(local.spawn(value(1))) == 1);
          CHECK(count_threads() == before);
        }).succeeded());
}

TEST_CASE("the descriptor is readable exactly while there is something to run") {
  LocalRuntime local;
  CHECK(!is_readable(local.fd()));
  CHECK(!local.run_ready());
  CHECK(!is_readable(local.fd()));

  const Gate gate;
  auto waiting = local.spawn(timeout(1h, gate.wait()));
  CHECK(is_readable(local.fd()));
  CHECK(!local.run_ready(1h));
  CHECK(!is_readable(local.fd()));

  SUBCASE("a cancelled timer does not make it readable") {
    static_cast<void>(local.block_on(timeout(5ms, yield_now())));
    CHECK(!is_readable(local.fd(), 20));
  }
  SUBCASE("a wake from this thread, or another") {
    gate.waker().wake();
    CHECK(is_readable(local.fd()));
    local.run_ready(1h);
    CHECK(!is_readable(local.fd()));
    std::jthread([&] { gate.open(); }).join();
    CHECK(is_readable(local.fd()));
    local.run_ready(1h);
    CHECK(waiting.is_finished());
  }
  SUBCASE("a timer") {
    const Clock::time_point deadline = Clock::now() + 5ms;
    auto sleeping = local.spawn(sleep_until(deadline));
    local.run_ready(1h);
    if (!sleeping.is_finished()) CHECK(is_readable(local.fd(), -1));
    CHECK(Clock::now() >= deadline);
    local.run_ready(1h);
    CHECK(sleeping.is_finished());
  }
  SUBCASE("a socket") {
    Connection ends = local.block_on(connect_pair());
    std::array<char, 1> byte{};
    auto reading = local.spawn(ends.server.read(byte));
    local.run_ready(1h);
    CHECK(!is_readable(local.fd()));
    CHECK(::write(ends.client.native_handle(), "x", 1) == 1);
    CHECK(is_readable(local.fd(), -1));
    local.run_ready(1h);
    CHECK(*reading.take() == 1);
    CHECK(!is_readable(local.fd()));
  }
}

TEST_CASE("run_ready makes progress with no time, and says when tasks are left") {
  LocalRuntime local;
  auto quick = local.spawn(value(1));
  CHECK(!local.run_ready(0ms));
  CHECK(quick.is_finished());

  auto busy = local.spawn(yield_for_ever());
  for (int turn = 0; turn < 3; ++turn) {
    CHECK(local.run_ready(100us));
    CHECK(is_readable(local.fd()));
  }
  busy.cancel();
  CHECK(!local.run_ready(1h));
  CHECK(!is_readable(local.fd()));
}

TEST_CASE("a task that yields goes on beside events that fill each call of run_ready") {
  LocalRuntime local;
  Waker event;
  int yields = 0;
  local.spawn(poll_fn([&](Context& cx) -> Poll<> {
    std::this_thread::sleep_for(2ms);
    event = cx.waker();
    return pending;
  }));
  local.spawn([&]() -> Task<> {
    for (;; ++yields) co_await yield_now();
  });
  while (yields < 3 || !event) local.run_ready(0ms);
  const int before = yields;
  while (yields < before + 10) {
    event.wake_by_ref();
    local.run_ready(1ms);
  }
  CHECK(!local.shutdown(0s));
}

TEST_CASE("a task that the last poll of run_ready has woken counts as left") {
  LocalRuntime local;
  const Gate gate;
  auto woken = local.spawn(gate.wait());
  local.run_ready(1h);
  local.spawn([&]() -> Task<> {
    gate.open();
    co_return std::this_thread::sleep_for(1ms);
  });
  CHECK(local.run_ready(0ms));
  host_until_end(local, std::move(woken));
}

TEST_CASE("run_ready overruns its limit by one slow poll only, however quick the earlier polls were") {
  LocalRuntime local;
  int quick_polls = 0;
  int late_polls = 0;
  local.spawn(poll_fn([&](Context& cx) -> Poll<> {
    if (++quick_polls > 3000) {
      std::this_thread::sleep_for(21ms);
      ++late_polls;
    }
    cx.waker().wake_by_ref();
    return pending;
  }));
  while (late_polls == 0) local.run_ready(20ms);
  CHECK(late_polls == 1);
}

TEST_CASE("a host that waits for edges loses nothing") {
  LocalRuntime local;
  const int host = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {}};
  REQUIRE(epoll_ctl(host, EPOLL_CTL_ADD, local.fd(), &event) == 0);
  const auto host_until_finished = [&](const JoinHandle<>& handle) {
    while (!handle.is_finished()) {
      if (epoll_wait(host, &event, 1, -1) == 1) local.run_ready(0ms);
    }
  };

  SUBCASE("when tasks are left") {
    host_until_finished(local.spawn([]() -> Task<> {
      for (int turn = 0; turn < 10'000; ++turn) co_await yield_now();
    }));
  }
  SUBCASE("when more events have come than the reactor fetches at once, and only the last wakes a task") {
    std::vector<int> fds;
    std::vector<AsyncFd> watched;
    for (int made = 0; made < 600; ++made) {
      fds.push_back(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
      watched.emplace_back(fds.back());
      CHECK(!local.block_on(timeout(0ms, watched.back().readable())));
    }
    const JoinHandle<> last = local.spawn([&]() -> Task<> { (co_await watched.back().readable()).value(); });
    local.run_ready(1h);
    for (const int fd : fds) eventfd_write(fd, 1);
    host_until_finished(last);
    watched.clear();
    for (const int fd : fds) close(fd);
  }
  close(host);
}

TEST_CASE("spawns from many threads all arrive") {
  const std::uint64_t each = scaled(20'000);
  LocalRuntime local;
  std::uint64_t count = 0;
  const auto add_one = [&]() -> Task<> { co_return static_cast<void>(++count); };
  std::vector<std::jthread> threads;
  threads.emplace_back([&] {
    for (std::uint64_t made = 0; made < each; ++made) local.spawn(add_one);
  });
  threads.emplace_back([&, spawner = local.spawner()] {
    for (std::uint64_t made = 0; made < each / 10; ++made) block_on(spawner.spawn(add_one));
  });
  host_until(local, [&] { return count == each + each / 10; });
  CHECK(local.metrics().tasks_spawned == count);
}

TEST_CASE("driving it from another thread or from inside itself is refused, and it goes on working") {
  LocalRuntime local;
  const auto check_refusals = [&](const char* cause) {
    CHECK_MISUSE(local.run_ready(), cause);
    CHECK_MISUSE(local.block_on(value(1)), cause);
  };
  std::jthread([&] { check_refusals("on another thread"); }).join();
  local.block_on([&]() -> Task<> {
    check_refusals("inside one of the LocalRuntime's own tasks");
    CHECK_MISUSE(local.shutdown(0s), "inside a task");
    block_in_place([&] {
      check_refusals("inside one of the LocalRuntime's own tasks");
      CHECK_MISUSE(local.shutdown(0s), "runtime's own tasks");
    });
    co_return;
  });
  simulate(1, [&]() -> Task<> {
    check_refusals("inside a simulation");
    CHECK_MISUSE(LocalRuntime(), "inside a simulation");
    co_return;
  });
  CHECK(local.block_on(value(1)) == 1);
}

TEST_CASE("rouse::block_on refuses to wait for a task that only its own thread could run") {
  LocalRuntime local;
  auto handle = local.spawn(value(1));
  CHECK_MISUSE(block_on(handle), "use LocalRuntime::block_on()");
  CHECK(Poller().poll(handle).is_pending());
  Runtime other({.workers = 1});
  block_on(other.spawn(sleep(1ms)));
  CHECK(local.block_on(handle) == 1);

  auto drained = local.spawn(value(2));
  CHECK_MISUSE(block_on(poll_fn([&](Context& cx) { return drained.poll_cancel(cx); })), "use LocalRuntime::block_on()");
}

TEST_CASE("a task of one local runtime may host another, but may not block on it") {
  LocalRuntime outer;
  LocalRuntime inner;
  auto sleeping = inner.spawn(sleep(1ms));
  outer.block_on([&]() -> Task<> {
    CHECK_MISUSE(inner.block_on(value(1)), "inside a task");
    const AsyncFd ready(inner.fd());
    while (!sleeping.is_finished()) {
      (co_await ready.readable()).value();
      inner.run_ready();
    }
  });
}

TEST_CASE("its options, groups, metrics, dumps and traces work as a Runtime's do") {
  CHECK_THROWS_AS(LocalRuntime({.max_tasks = 0}), std::invalid_argument);
  Unhandled unhandled;
  Gate reported;
  LocalRuntime local({.max_tasks = 2,
                      .on_unhandled_exception = unhandled.handler(),
                      .on_stall = [&](const Stall& stall) { stall.task_name == "stuck" ? reported.open() : void(); },
                      .stall_threshold = 1ms,
                      .stall_report_gap = 0ms});
  local.start_tracing();
  local.spawn(sleep(1h), {.name = "sleeper", .group = local.group({.name = "batch", .shares = 100})});
  local.spawn(poll_fn([&](Context&) -> Poll<> {
                eventually([&] { return Poller().poll(reported).is_ready(); });
                throw std::runtime_error("lost");
              }),
              {.name = "stuck"});
  CHECK(local.try_spawn(value(1)).error() == Errc::too_many_tasks);
  CHECK(to_string(local.dump()).find("sleeper") != std::string::npos);
  local.run_ready(1h);

  CHECK(unhandled.messages() == Strings{"stuck: lost"});
  std::jthread([&] {
    CHECK(local.metrics().tasks_alive == 1);
    CHECK(local.metrics().groups.size() == 2);
    CHECK(to_string(local.dump()).find("sleeper") != std::string::npos);
  }).join();
  CHECK(to_json(local.stop_tracing()).find("stuck") != std::string::npos);
}

TEST_CASE("a local runtime's options have the defaults of a runtime's, except for io_uring") {
  const auto shared_options = [](const auto& options) {
    return std::tuple(options.max_tasks, options.thread_name, options.max_blocking_threads,
                      options.blocking_idle_time.get(), options.histograms, options.stall_threshold.get(),
                      options.stall_report_gap.get(), options.trace_events);
  };
  CHECK((shared_options(LocalRuntimeOptions()) == shared_options(RuntimeOptions())));
  CHECK_FALSE(LocalRuntimeOptions().use_io_uring);
}

}  // namespace
}  // namespace rouse::test::driving
