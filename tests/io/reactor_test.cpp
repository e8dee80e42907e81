// How the reactor shares the workers with tasks, and how it behaves at the system's limits.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rouse/rouse.hpp>

#include "io/reactor.hpp"
#include "support/loopback.hpp"
#include "support/resting.hpp"
#include "support/runtimes.hpp"
#include "support/seccomp.hpp"
#include "support/support.hpp"

namespace rouse::test {

TEST_CASE("a park in the reactor ends at its deadline or by an unpark") {
  const std::shared_ptr<detail::Driver> driver = detail::Reactor::make(0).value();
  const auto deadline = std::chrono::steady_clock::now() + 1500us;
  driver->park(deadline);
  CHECK(std::chrono::steady_clock::now() >= deadline);
  driver->park(deadline - 1h);

  driver->unpark();
  driver->park(std::chrono::steady_clock::time_point::max());
  driver->poll();
  driver->stop();
}

TEST_CASE("a socket is served beside a task that is always ready") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  std::array<char, 1> buffer{};
  auto reading = runtime.spawn(ends.server.read(buffer));
  runtime.block_on([&]() -> Task<> {
    const Result<void> written = co_await ends.client.write_all("x");
    while (written && !reading.is_finished()) co_await sleep(0s);
  });
  CHECK(*block_on(reading) == 1);
}

TEST_CASE("a socket that is always ready lets others have their turns") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  ends.client.close();
  std::atomic<bool> is_reading = false;
  auto endless = runtime.spawn([&]() -> Task<> {
    for (std::array<char, 1> buffer{};; is_reading = true) (co_await ends.server.read(buffer)).value();
  });
  eventually([&] { return is_reading.load(); });
  runtime.block_on(sleep(1ms));
  endless.cancel();
  CHECK_THROWS_AS(block_on(endless), Cancelled);
}

TEST_CASE("sockets and timers are served while the worker that last polled the reactor is blocked") {
  for (const std::size_t workers : {2, 4}) {
    Runtime runtime({.workers = workers, .thread_name = "blocked"});
    const Connection first = runtime.block_on(connect_pair());
    const Connection second = runtime.block_on(connect_pair());
    for (int round = 0; round < 3; ++round) {
      std::atomic<bool> served = false;
      auto bystander = runtime.spawn([&]() -> Task<> {
        std::array<char, 1> buffer{};
        (co_await second.server.read(buffer)).value();
        co_await sleep(1ms);
        served = true;
      });
      auto blocker = runtime.spawn([&]() -> Task<> {
        std::array<char, 1> buffer{};
        (co_await first.server.read(buffer)).value();
        (co_await second.client.write_all("x")).value();
        eventually([&] { return served.load(); });
      });
      CHECK(block_until_threads_rest("blocked") == workers + 1);
      block_on(first.client.write_all("x")).value();
      block_on(join(std::move(bystander), std::move(blocker)));
    }
  }
}

TEST_CASE("no event and no spawn is lost while workers park in the reactor") {
  on_each_runtime([](Runtime& runtime) {
    Connection ends = runtime.block_on(connect_pair());
    auto echo = runtime.spawn(copy(ends.server, ends.server));
    const int rounds = scaled(5'000);
    for (int round = 0; round < rounds; ++round) {
      std::array<char, 1> byte{};
      detail::spin(static_cast<unsigned>(round % 97) * 16);
      block_on(ends.client.write_all(byte)).value();
      if (round % 2 == 0) runtime.block_on(yield_now());
      block_on(ends.client.read_exact(byte)).value();
    }
    ends.client.close();
    CHECK(*block_on(echo) == rounds);
  });
}

// The AddressSanitizer build also has UBSan, which must be able to open a pipe to check a virtual call.
TEST_CASE("at the limit of open files, accept reports it, does not spin, and recovers" * doctest::skip(under_asan)) {
  const ChildResult child = run_in_child([] {
    Runtime runtime({.workers = 1});
    const TcpListener listener = *TcpListener::bind("127.0.0.1:0");
    const TcpStream client = *runtime.block_on(TcpStream::connect(listener.local_address()));
    rlimit usual{};
    getrlimit(RLIMIT_NOFILE, &usual);
    const rlimit none{.rlim_cur = 0, .rlim_max = usual.rlim_max};
    std::atomic<int> failures = 0;
    const Clock::time_point start = Clock::now();
    setrlimit(RLIMIT_NOFILE, &none);
    auto accepting = runtime.spawn([&]() -> Task<SocketAddress> {
      for (;; ++failures) {
        const Result<TcpStream> peer = co_await listener.accept();
        if (peer) co_return peer->peer_address();
        CHECK(peer.error() == std::errc::too_many_files_open);
      }
    });
    eventually([&] { return failures >= 4; });
    setrlimit(RLIMIT_NOFILE, &usual);
    CHECK(block_on(accepting) == client.local_address());
    CHECK(failures <= 1 + (Clock::now() - start) / 20ms);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

// qemu-user has no seccomp.
TEST_CASE("the error at epoll's limit names max_user_watches" * doctest::skip(under_qemu)) {
  const ChildResult child = run_in_child([] {
    Runtime runtime({.workers = 1});
    const Connection ends = runtime.block_on(connect_pair());
    // The real limit is shared with the user's other programs, so a seccomp filter on the worker produces the same
    // error.
    runtime.block_on(fiber([] { refuse_system_call(SYS_epoll_ctl, ENOSPC); }));
    const std::error_code error = runtime.block_on(TcpListener::bind("127.0.0.1:0")->accept()).error();
    CHECK(error == std::errc::no_space_on_device);
    CHECK(error.message().find("max_user_watches") != std::string::npos);
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

TEST_CASE("a socket that outlives its runtime fails, and wakes whoever waits") {
  std::optional<Runtime> runtime(std::in_place, RuntimeOptions{.workers = 2});
  const Connection ends = runtime->block_on(connect_pair());
  CHECK(runtime->metrics().sockets == 2);
  std::array<char, 1> buffer{};
  Poller poller;
  auto reading = ends.server.read(buffer);
  CHECK(poller.poll(reading).is_pending());
  runtime.reset();
  CHECK(poller.wakes() == 1);
  CHECK(poller.poll(reading).take().error() == Errc::runtime_gone);
  CHECK(Runtime({.workers = 1}).block_on(ends.client.write("x")).error() == Errc::runtime_gone);
}

TEST_CASE("sockets work until the last drain has ended") {
  std::string farewell(3, ' ');
  {
    Runtime runtime({.workers = 1});
    const auto say_farewell = [](Connection ends, std::string& heard) -> Task<> {
      co_await sleep(1ms);
      (co_await ends.client.write_all("bye")).value();
      (co_await ends.server.read_exact(heard)).value();
    };
    runtime.spawn(finally(sleep(1h), say_farewell(runtime.block_on(connect_pair()), farewell)));
  }
  CHECK(farewell == "bye");
}

TEST_CASE("a child of fork() that closes its copy of a socket leaves the parent's socket registered") {
  Runtime runtime({.workers = 1});
  const Connection ends = runtime.block_on(connect_pair());
  const pid_t child = fork();
  if (child == 0) {
    ends.server.close();
    _exit(0);
  }
  REQUIRE(waitpid(child, nullptr, 0) == child);
  std::array<char, 1> buffer{};
  auto reading = runtime.spawn(ends.server.read(buffer));
  block_on(ends.client.write_all("x")).value();
  CHECK(*block_on(reading) == 1);
}

}  // namespace rouse::test
