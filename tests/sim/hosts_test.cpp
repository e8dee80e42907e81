// The life of a simulated host: its program, pauses, crashes, signals and its clock.
#include <array>
#include <csignal>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <rouse/rouse.hpp>

#include "sim/seeds.hpp"

namespace rouse::test::hosts {
namespace {

Task<> count_seconds(int& ticks) {
  for (;; ++ticks) co_await sleep(1s);
}

Task<> slow_clean_up(std::string& log, std::string note) {
  co_await sleep(5s);
  log += note;
}

Task<> throw_at_once() {
  throw std::logic_error("too late");
  co_return;
}

TEST_CASE("a crash drains all the tasks of its host and no others, and a restart calls the program again") {
  on_seeds(50, []() -> Task<> {
    int starts = 0;
    int detached = 0;
    int others = 0;
    Cluster cluster;
    const Host db = cluster.add("db", [&]() -> Task<> {
      ++starts;
      CHECK(current_host().name() == "db");
      spawn(count_seconds(detached));
      co_await stay_up();
    });
    cluster.add("web", [&] { return count_seconds(others); });
    co_await sleep(2500ms);
    co_await db.crash();
    CHECK(!db.is_running());
    co_await sleep(10s);
    CHECK(detached == 2);
    CHECK(others == 12);
    db.restart();
    CHECK_MISUSE(db.restart(), "await crash() before restart()");
    co_await sleep(1500ms);
    CHECK(starts == 2);
    CHECK(detached == 3);
    CHECK(current_host().name() == "test");
  });
}

TEST_CASE("two runs of a program never overlap, even if the crash is not awaited to its end") {
  on_seeds(50, []() -> Task<> {
    std::string log;
    Cluster cluster;
    const Host db = cluster.add("db", [&] {
      log += "start ";
      return finally(stay_up(), slow_clean_up(log, "end "));
    });
    co_await sleep(1s);
    for (int crashes = 0; crashes < 2; ++crashes) {
      const Result<void> drained = co_await timeout(1s, db.crash());
      CHECK(!drained);
      db.restart();
    }
    co_await sleep(10s);
    CHECK(log == "start end start ");
  });
}

TEST_CASE("a host can crash itself, and the exceptions of its drain are dropped") {
  on_seeds(50, []() -> Task<> {
    Cluster cluster;
    const Host db = cluster.add("db", []() -> Task<> {
      spawn(finally(stay_up(), throw_at_once()));
      co_await sleep(1s);
      co_await current_host().crash();
      FAIL_CHECK("the program has outlived its crash");
    });
    co_await db.stopped();
    CHECK(!db.is_running());
  });
}

TEST_CASE("a program that returns takes its other tasks with it") {
  on_seeds(20, []() -> Task<> {
    int ticks = 0;
    Cluster cluster;
    const Host job = cluster.add("job", [&, moved = std::make_unique<int>()]() -> Task<> {
      spawn(count_seconds(ticks));
      co_await sleep(1500ms);
    });
    co_await job.stopped();
    co_await sleep(5s);
    CHECK(ticks == 1);
    job.restart();
    co_await job.stopped();
    CHECK(ticks == 2);
  });
}

TEST_CASE("the sockets and files that a program leaves open are closed once its tasks have drained") {
  on_seeds(10, []() -> Task<> {
    std::optional<TcpListener> listener;
    std::optional<TcpStream> accepted;
    std::vector<File> files;
    std::string log;
    Cluster cluster;
    const auto program = [&]() -> Task<> {
      listener = TcpListener::bind("0.0.0.0:80").value();
      // A file that has been removed fills the disk until it is closed.
      files.push_back((co_await File::open("log", {.create = true})).value());
      (co_await files.back().write_at("full", 0)).value();
      (co_await fs::remove("log")).value();
      accepted = (co_await listener->accept()).value();
      spawn(finally(stay_up(), slow_clean_up(log, "end")));
      co_await sleep(1s);
    };
    const Host db = cluster.add("db", program, {.disk = {.capacity = 4}});
    for (int runs = 0; runs < 2; ++runs) {
      co_await sleep(1s);
      TcpStream client = (co_await TcpStream::connect("db:80")).value();
      std::array<std::byte, 1> buffer{};
      const Result<std::size_t> count = co_await client.read(buffer);
      CHECK(count.value() == 0);
      CHECK(std::exchange(log, "") == "end");
      db.restart();
    }
  });
}

TEST_CASE("a program's failure fails the simulation, unless it is an error and the host restarts on failure") {
  int starts = 0;
  const auto fail_twice = [&]() -> Task<Result<void>> {
    if (++starts <= 2) co_return std::errc::io_error;
    co_await stay_up();
    co_return {};
  };
  const auto run = [](auto program, bool restarts) -> Task<> {
    Cluster cluster;
    cluster.add("db", program, {.restart_on_failure = restarts});
    co_await sleep(1min);
  };
  simulate(1, run(fail_twice, true));
  CHECK(std::exchange(starts, 0) == 3);
  CHECK_THROWS_AS(simulate(1, run(fail_twice, false)), std::system_error);
  CHECK_THROWS_WITH(simulate(1, run(&throw_at_once, true)), "too late");
}

TEST_CASE("a paused host stands still while its clock runs, and can be crashed") {
  on_seeds(50, []() -> Task<> {
    int ticks = 0;
    Cluster cluster;
    const Host db = cluster.add("db", [&] { return count_seconds(ticks); });
    co_await sleep(1500ms);
    db.pause();
    co_await sleep(1min);
    CHECK(db.is_paused());
    CHECK(ticks == 1);
    db.resume();
    co_await sleep(1ms);
    CHECK(ticks == 2);
    db.pause();
    co_await sleep(1min);
    co_await db.crash();
    db.restart();
    CHECK(!db.is_paused());
    co_await sleep(1500ms);
    CHECK(ticks == 3);
    db.pause();
  });
}

Task<> log_signals(std::vector<int>& seen) {
  const Signals signals = Signals::watch({SIGTERM, SIGHUP}).value();
  for (;;) {
    const int number = co_await signals.next();
    seen.push_back(number);
  }
}

TEST_CASE("a signal reaches one host, and one that is not watched has its default effect") {
  on_seeds(20, []() -> Task<> {
    std::vector<int> at_a;
    std::vector<int> at_b;
    Cluster cluster;
    const Host a = cluster.add("a", [&] { return log_signals(at_a); });
    const Host b = cluster.add("b", [&] { return log_signals(at_b); });
    co_await sleep(1s);
    for (const int number : {SIGSTOP, SIGTERM, SIGCHLD}) a.signal(number);
    co_await sleep(1s);
    CHECK(at_a.empty());
    a.signal(SIGCONT);
    b.signal(SIGINT);
    co_await sleep(1s);
    CHECK(at_a == std::vector{SIGTERM});
    CHECK(at_b.empty());
    CHECK(a.is_running());
    CHECK(!b.is_running());
    a.pause();
    a.signal(SIGINT);
    CHECK(a.is_running());
    a.signal(SIGCONT);
    CHECK(!a.is_running());
    CHECK_THROWS_AS(a.signal(0), std::invalid_argument);
  });
}

TEST_CASE("a test without a cluster can signal itself, and no real handler is installed") {
  const Signals outside = Signals::watch({SIGUSR2}).value();
  CHECK_MISUSE(simulate(1, outside.next()), "a Signals from outside");
  std::optional<Signals> inside;
  simulate(1, [&]() -> Task<> {
    CHECK_MISUSE(current_host().signal(SIGUSR1), "does not watch signal");
    CHECK(Signals::watch({SIGKILL}).error() == std::errc::invalid_argument);
    inside = Signals::watch({SIGUSR1}).value();
    struct sigaction real{};
    sigaction(SIGUSR1, nullptr, &real);
    CHECK((real.sa_handler == SIG_DFL));
    current_host().signal(SIGUSR1);
    const int number = co_await inside->next();
    CHECK(number == SIGUSR1);
  });
  CHECK_MISUSE(block_on(inside->next()), "outside its simulation");
}

Task<Clock::time_point> time_after(Duration length) {
  co_await sleep(length);
  co_return Clock::now();
}

TEST_CASE("a host's clock has an offset and a drift, and its timers follow it when it changes") {
  on_seeds(20, []() -> Task<> {
    Cluster cluster;
    const Host fast = cluster.add("fast", stay_up, {.clock_offset = -1h, .clock_drift = 0.25});
    const Clock::time_point start = Clock::now();
    const Clock::time_point seen = co_await fast.spawner().spawn(time_after(10s));
    CHECK(seen == start - 1h + 10s);
    CHECK(Clock::now() == start + 8s);

    auto waiting = fast.spawner().spawn(time_after(10s));
    co_await sleep(4s);
    fast.set_clock_drift(-0.5);
    co_await sleep(2s);
    fast.advance_clock(3s);
    const Clock::time_point later = co_await waiting;
    CHECK(later == seen + 10s);
    CHECK(Clock::now() == start + 16s);
  });
}

TEST_CASE("no timer of a drifting clock is early, or fires more than once") {
  explore(
      []() -> Task<> {
        Cluster cluster;
        const double drift = static_cast<double>(random() % 1'500'000) / 1e6 - 0.5;
        const auto naps = []() -> Task<> {
          for (int nap = 0; nap < 20; ++nap) {
            const Clock::duration length(random() >> (10 + random() % 54));
            const Clock::time_point due = Clock::now() + length;
            co_await sleep(length);
            CHECK(Clock::now() >= due);
            CHECK(Clock::now() <= due + 2ns);
          }
        };
        const Host host = cluster.add("host", naps, {.clock_drift = drift});
        co_await host.stopped();
      },
      {.seeds = 100, .simulation = {.max_steps = 200}});
}

TEST_CASE("a cluster's destructor drains its hosts, so that they may borrow from the test") {
  explore(
      []() -> Task<> {
        std::string log;
        Host kept;
        {
          Cluster cluster;
          kept = cluster.add("db", [&] { return finally(stay_up(), slow_clean_up(log, "end")); });
          co_await sleep(1s);
        }
        CHECK(log == "end");
        CHECK(kept.name() == "db");
        CHECK_MISUSE(kept.restart(), "after its Cluster was destroyed");
        Cluster next;
        const Host again = next.add("db", [&] { return finally(stay_up(), slow_clean_up(log, "end")); });
        co_await again.crash();
      },
      {.seeds = 20, .cancel_at_each_wait = true});
}

TEST_CASE("a host that cannot be drained makes the simulation throw") {
  const auto test = []() -> Task<> {
    Cluster cluster;
    cluster.add("db", [] { return shield(stay_up()); });
    co_await sleep(1s);
  };
  CHECK_THROWS_AS(simulate(1, test), Deadlock);
}

TEST_CASE("misuse of a cluster is named") {
  CHECK_MISUSE(Cluster(), "needs a simulation");
  CHECK_MISUSE(current_host(), "outside a simulation");
  CHECK_MISUSE(Host().name(), "this Host is empty");
  Host kept;
  simulate(1, [&]() -> Task<> {
    Cluster cluster;
    kept = cluster.add("db", stay_up);
    CHECK_MISUSE(Cluster(), "one Cluster at a time");
    CHECK_MISUSE(cluster.partition(kept, kept), "no link to itself");
    CHECK_MISUSE(current_host().pause(), "cannot be paused");
    for (const char* name : {"", "10.0.0.1", "a b", "db:80"})
      CHECK_THROWS_AS(cluster.add(name, stay_up), std::invalid_argument);
    CHECK_THROWS_AS(cluster.add("a", stay_up, {.clock_offset = 2500h}), std::invalid_argument);
    CHECK_THROWS_AS(kept.set_clock_drift(-1), std::invalid_argument);
    CHECK_THROWS_AS(kept.set_disk({.errors = 2}), std::invalid_argument);
    CHECK(cluster.hosts().size() == 1);
    co_return;
  });
  CHECK_MISUSE(kept.pause(), "outside its simulation");
}

Task<> stay_up_and_clean_up(std::string& log) { co_await finally(stay_up(), slow_clean_up(log, "drained")); }

TEST_CASE("a crash and a wait for a host's stop can be cancelled at each wait, and the host is drained all the same") {
  for (const bool crashes : {true, false}) {
    int cancelled = 0;
    const auto test = [&]() -> Task<> {
      std::string log;
      Cluster cluster;
      const Host db = cluster.add("db", [&] { return stay_up_and_clean_up(log); });
      co_await sleep(1s);
      if (!crashes) db.signal(SIGKILL);
      Task<> call = crashes ? db.crash() : db.stopped();
      const auto ended = co_await under_test(std::move(call));
      cancelled += ended ? 0 : 1;
      CHECK((!ended || log == "drained"));
      co_await sleep(1min);
      CHECK(log == (db.is_running() ? "" : "drained"));
    };
    explore(test, {.seeds = 5, .cancel_at_each_wait = true});
    CHECK(cancelled >= 10);
  }
}

TEST_CASE("a crash and an injection of faults that are dropped before their first poll have no effect") {
  on_seeds(2, []() -> Task<> {
    int ticks = 0;
    Cluster cluster;
    const Host db = cluster.add("db", [&] { return count_seconds(ticks); });
    static_cast<void>(db.crash());
    static_cast<void>(cluster.inject_faults(1min));
    co_await sleep(10500ms);
    CHECK(ticks == 10);
    co_await cluster.inject_faults(1s);
  });
}

}  // namespace
}  // namespace rouse::test::hosts
