#include <unistd.h>

#include <csignal>
#include <thread>

#include <rouse/rouse.hpp>

#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

std::atomic<int> calls_of_earlier_handler = 0;

void raise_on_another_thread(int number) {
  std::thread([number] { raise(number); }).join();
}

}  // namespace

TEST_CASE("each Signals sees a signal, whichever thread it lands on") {
  Runtime runtime({.workers = 2});
  const Signals both = *Signals::watch({SIGUSR1, SIGUSR2});
  const Signals one = *Signals::watch({SIGUSR2});
  auto waiting = runtime.spawn(one.next());
  raise_on_another_thread(SIGUSR1);
  CHECK(block_on(both.next()) == SIGUSR1);
  CHECK_FALSE(waiting.is_finished());
  raise_on_another_thread(SIGUSR2);
  CHECK(block_on(waiting) == SIGUSR2);
  CHECK(block_on(both.next()) == SIGUSR2);
  CHECK(block_on(timeout(1ms, both.next())).error() == Errc::elapsed);
}

TEST_CASE("a cancelled wait has taken no signal") {
  const Signals signals = *Signals::watch({SIGUSR1});
  Poller poller;
  Task<int> unpolled = signals.next();
  CHECK(poller.cancel(unpolled));
  for (const bool woken : {false, true}) {
    Task<int> next = signals.next();
    CHECK(poller.poll(next).is_pending());
    if (woken) raise(SIGUSR1);
    eventually([&] { return !woken || poller.wakes() > 0; });
    CHECK(poller.cancel(next));
  }
  CHECK(block_on(signals.next()) == SIGUSR1);
}

TEST_CASE("the earlier handler comes back when the last Signals is gone") {
  const auto original = std::signal(SIGUSR1, [](int) { ++calls_of_earlier_handler; });
  {
    const Signals outer = *Signals::watch({SIGUSR1});
    CHECK(Signals::watch({SIGUSR1}).has_value());
    raise(SIGUSR1);
    CHECK(block_on(outer.next()) == SIGUSR1);
    CHECK(calls_of_earlier_handler == 0);
  }
  CHECK(Signals::watch({SIGUSR1, SIGKILL}).error() == std::errc::invalid_argument);
  raise(SIGUSR1);
  CHECK(calls_of_earlier_handler == 1);
  std::signal(SIGUSR1, original);
}

TEST_CASE("a signal that cannot be waited for is refused") {
  for (const int number : {0, -1, SIGKILL, SIGSTOP, SIGSEGV, NSIG}) {
    CHECK(Signals::watch({number}).error() == std::errc::invalid_argument);
  }
  CHECK(Signals::watch({}).error() == std::errc::invalid_argument);
}

}  // namespace rouse::test
