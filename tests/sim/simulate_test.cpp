#include <set>
#include <thread>

#include <rouse/rouse.hpp>

#include "support/loopback.hpp"
#include "support/runtimes.hpp"
#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<> note_after(std::string& log, char letter, Duration delay) {
  co_await sleep(delay);
  log += letter;
}

/// Uses every kind of choice that a seed makes.
Task<std::string> story() {
  std::string log;
  Mutex<int> turn(0);
  Connection ends = co_await connect_pair();
  const Clock::time_point start = Clock::now();
  co_await scope([&](Scope& all) -> Task<> {
    all.spawn(note_after(log, 'a', 1ms));
    all.spawn(note_after(log, 'b', 1ms));
    all.spawn(spawn_blocking([&] { log += 'c'; }));
    all.spawn(fiber([&] {
      const auto guard = wait(turn.lock());
      log += std::to_string(wait(select(sleep(0s), sleep(0s))).index());
      wait(ends.client.write_all("xyz")).value();
      ends.client.close();
    }));
    all.spawn(parallel(note_after(log, 'd', 0s), note_after(log, 'e', 0s)));
    const std::string received = co_await read_to_end(ends.server);
    log += received + std::to_string(random(100));
  });
  co_return log + '@' + std::to_string((Clock::now() - start).count());
}

/// Returns every result that `test` gives over many seeds.
template <class Test>
auto outcomes_of(Test test, const SimOptions& options = {}) {
  std::set<WorkOutput<Test>> outcomes;
  for (std::uint64_t seed = 0; seed < 100; ++seed) outcomes.insert(simulate(seed, test, options));
  return outcomes;
}

using Orders = std::set<std::string>;

}  // namespace

TEST_CASE("a seed gives the same run each time, on any thread, and under each compiler") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    std::string elsewhere;
    std::thread([&] { elsewhere = simulate(seed, story); }).join();
    CHECK(simulate(seed, story) == elsewhere);
  }
  CHECK(outcomes_of(story).size() > 90);
  // Builds by g++ and by clang must both give these values. Any change to how choices are made changes the values.
  CHECK(simulate(1, story, {.strategy = Strategy::uniform}) == "0cedxyz62ab@1000000");
  CHECK(simulate(2, story, {.strategy = Strategy::pct}) == "0cdexyz70ab@1000000");
}

TEST_CASE("the seed decides the order of tasks, equal deadlines, forks, blocking calls and select") {
  for (const Strategy strategy : {Strategy::uniform, Strategy::pct}) {
    const auto orders = [&](auto both) {
      return outcomes_of(
          [&]() -> Task<std::string> {
            std::string log;
            static_cast<void>(co_await both(log));
            co_return log;
          },
          {.strategy = strategy});
    };
    const auto note = [](std::string& log, char letter) -> Task<> {
      log += letter;
      co_return;
    };
    const Orders either{"ab", "ba"};
    CHECK(orders([&](std::string& log) { return join(spawn(note(log, 'a')), spawn(note(log, 'b'))); }) == either);
    CHECK(orders([&](std::string& log) { return parallel(note(log, 'a'), note(log, 'b')); }) == either);
    CHECK(orders([&](std::string& log) { return race(note(log, 'a'), note(log, 'b')); }) == Orders{"a", "b"});
    CHECK(orders([](std::string& log) {
            return join(spawn_blocking([&] { log += 'a'; }), spawn_blocking([&] { log += 'b'; }));
          }) == either);
    CHECK(orders([](std::string& log) {
            return for_each_concurrent(std::string_view("ab"), 2,
                                       [&](char letter) { return note_after(log, letter, 1s); });
          }) == either);
    CHECK(orders([](std::string& log) {
            return join(spawn(note_after(log, 'b', 2s)), spawn(note_after(log, 'a', 1s)));
          }) == Orders{"ab"});
  }
}

TEST_CASE("time is virtual, and exact") {
  const auto a_day = []() -> Task<bool> {
    const Clock::time_point start = Clock::now();
    Interval every = interval(1h);
    for (int hour = 0; hour < 23; ++hour) co_await every.tick();
    const Result<void> waited = co_await timeout(1h, sleep(2h));
    co_return waited.error() == Errc::elapsed&& Clock::now() - start == 24h;
  };
  CHECK(outcomes_of(a_day) == std::set{true});

  const auto spin = []() -> Task<> {
    for (;;) co_await yield_now();
  };
  CHECK(simulate(1, timeout(1h, spin())).error() == Errc::elapsed);
}

TEST_CASE("a task that spins for another starves nobody, under either strategy") {
  const auto spins = []() -> Task<bool> {
    bool done = false;
    spawn(fiber([&] { done = true; }));
    while (!done) co_await yield_now();
    co_return true;
  };
  CHECK(outcomes_of(spins, {.max_steps = 10'000}) == std::set{true});
}

TEST_CASE("a chain of short tasks starves nobody") {
  struct Chain {
    static Task<> link(std::shared_ptr<bool> stop) {
      if (!*stop) spawn(link(stop));
      co_return;
    }
  };
  const auto test = []() -> Task<bool> {
    const auto stop = std::make_shared<bool>(false);
    spawn(Chain::link(stop));
    for (int i = 0; i < 10; ++i) co_await yield_now();
    co_return * stop = true;
  };
  CHECK(outcomes_of(test, {.strategy = Strategy::pct, .max_steps = 100'000}) == std::set{true});
}

TEST_CASE("a blocking call can be withdrawn, and then holds nothing, or be cancelled under way") {
  const auto test = []() -> Task<std::string> {
    Census census;
    std::string log;
    auto call = spawn_blocking(abandonable, [&log, token = census.token()] { log += "ran"; });
    auto either = select(std::move(call), yield_now());
    const auto first = co_await either;
    CHECK(census.alive() == 0);
    co_return log + (first.index() == 0 ? " and won" : "");
  };
  CHECK(outcomes_of(test) == Orders{"", "ran", "ran and won"});
}

TEST_CASE("when the root ends, the other tasks are cancelled and drained") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Census census;
    std::string log;
    Spawner kept;
    Sleep outliving = sleep(2h);
    simulate(seed, [&]() -> Task<> {
      CHECK(simulation_seed() == seed);
      CHECK(on_worker());
      kept = current_spawner();
      spawn(fiber([token = census.token()] { wait(Gate()); }));
      spawn(finally(Gate(), note_after(log, 'f', 1h)));
      static_cast<void>(co_await timeout(1s, borrow(outliving)));
    });
    CHECK(census.alive() == 0);
    CHECK(log == "f");
    CHECK(simulation_seed() == std::nullopt);
    CHECK_THROWS_AS(block_on(kept.spawn(yield_now())), Cancelled);
  }
}

TEST_CASE("a deadlock gives each task's stack, with file and line, and unwinds them") {
  Census census;
  unsigned line = 0;
  const auto stuck = [&]() -> Task<> {
    const auto token = census.token();
    Mutex<int> mutex(0);
    const auto held = co_await mutex.lock();
    spawn(sleep(Clock::duration::max()), {.name = "for ever"});
    line = __LINE__ + 1;
    static_cast<void>(co_await mutex.lock());
  };
  try {
    simulate(1, stuck);
    FAIL("it ended");
  } catch (const Deadlock& deadlock) {
    const std::string text = deadlock.what();
    CAPTURE(text);
    CHECK(text.find("simulate_test.cpp:" + std::to_string(line) + "\n  waits for a Mutex") != std::string::npos);
    CHECK(text.find("\"for ever\"") != std::string::npos);
    CHECK(deadlock.dump().tasks == 2);
  }
  CHECK(census.alive() == 0);
}

TEST_CASE("a drain that cannot end is a deadlock too, and a run that never ends is a livelock") {
  const Gate never;
  bool root_has_ended = false;
  const auto leaves_a_shield = [&]() -> Task<> {
    spawn(shield(never.wait()));
    co_await sleep(1s);
    root_has_ended = true;
  };
  CHECK_THROWS_AS(simulate(1, leaves_a_shield), Deadlock);
  CHECK(root_has_ended);
  never.open();
  const auto ticks = []() -> Task<> {
    for (;;) co_await sleep(1s);
  };
  CHECK_THROWS_WITH_AS(simulate(1, ticks, {.max_steps = 100}), doctest::Contains("after 100 steps"), Livelock);
}

TEST_CASE("an exception that nobody awaits ends the simulation, unless there is a handler") {
  const auto test = []() -> Task<> {
    spawn(fiber([] { throw std::runtime_error("detached"); }));
    co_await sleep(1s);
    throw std::runtime_error("root");
  };
  CHECK_THROWS_WITH(simulate(1, test), "detached");
  Unhandled unhandled;
  CHECK_THROWS_WITH(simulate(1, test, {.on_unhandled_exception = unhandled.handler()}), "root");
  CHECK(unhandled.messages() == Strings{"detached"});
}

TEST_CASE("spurious polls come only when asked for") {
  const auto polls = []() -> Task<int> {
    const Gate gate;
    spawn(gate.wait());
    for (int i = 0; i < 20; ++i) co_await sleep(1s);
    co_return gate.polls();
  };
  CHECK(outcomes_of(polls) == std::set{1});
  CHECK(*outcomes_of(polls, {.spurious_polls = true}).rbegin() > 2);
}

TEST_CASE("what a simulation cannot replay is an error that says so") {
  const auto inside = [](auto action) { simulate(1, fiber(action)); };
  const TcpListener real = *TcpListener::bind("127.0.0.1:0");
  CHECK_MISUSE(inside([&] { static_cast<void>(wait(real.accept())); }), "real I/O");
  CHECK_MISUSE(inside([] { static_cast<void>(UdpSocket::bind(":0", {.broadcast = true})); }), "real I/O");
  CHECK_MISUSE(inside([] { static_cast<void>(UnixStream::pair()); }), "real I/O");
  CHECK_MISUSE(inside([] { static_cast<void>(wait(rouse::File::open("/dev/null"))); }), "real I/O");
  CHECK_MISUSE(inside([] { AsyncFd(0); }), "real I/O");
  CHECK_MISUSE(inside([] { const Runtime runtime; }), "inside a simulation");
  Runtime outer({.workers = 1});
  CHECK_MISUSE(inside([&] { outer.spawn(yield_now()); }), "inside a simulation");
  CHECK_MISUSE(inside([] { wait(sleep_until(std::chrono::steady_clock::now())); }), "rouse::Clock::now()");
  CHECK_MISUSE(simulate(1, spawn_blocking([] { block_on(sleep(1s)); })), "inside a simulation");
  CHECK_MISUSE(simulate(1, spawn_blocking([] { simulate(2, yield_now()); })), "inside a simulation");
  CHECK_MISUSE(inside([] {
                 const Gate gate;
                 auto waiter = spawn(gate.wait());
                 wait(sleep(1s));
                 std::thread([&] { gate.open(); }).join();
                 wait(waiter);
               }),
               "another thread");
  CHECK_THROWS_AS(simulate(1, yield_now(), {.max_steps = 0}), std::invalid_argument);
  CHECK_THROWS_AS(simulate(1, yield_now(), {.network = {.resets = 2}}), std::invalid_argument);
}

TEST_CASE("random numbers differ between threads outside a simulation, and stay below their bound") {
  std::set<std::uint64_t> firsts;
  for (int i = 0; i < 4; ++i) std::thread([&] { firsts.insert(rouse::random()); }).join();
  CHECK(firsts.size() == 4);
  CHECK(outcomes_of([] { return fiber([] { return random(3); }); }) == std::set<std::uint64_t>{0, 1, 2});
  CHECK_THROWS_AS(random(0), std::invalid_argument);
}

}  // namespace rouse::test
