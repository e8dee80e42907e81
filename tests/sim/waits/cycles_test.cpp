// Which cycles of waits a simulation reports while a periodic timer keeps it going, and which it must leave alone.
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sim/seeds.hpp"

namespace rouse::test::cycles {
namespace {

struct Locks {
  Mutex<> a;
  Mutex<> b;
  RwLock<> table;
};

Task<> tick(int& ticks) {
  for (;; ++ticks) co_await sleep(1min);
}

Task<> touch(Mutex<>& mutex) { const auto guard = co_await mutex.lock(); }

/// Holds `mutex` for a second, and then during `rest`.
template <class F>
Task<> holding(Mutex<>& mutex, F rest) {
  const auto guard = co_await mutex.lock();
  co_await sleep(1s);
  static_cast<void>(co_await rest);
}

Task<> in_task(Task<> work) { co_await spawn(std::move(work)); }

Task<> in_scope(Task<> first, Task<> second) {
  co_await scope([&](Scope& children) -> Task<> {
    children.spawn(std::move(first));
    children.spawn(std::move(second));
    co_return;
  });
}

Task<> inversion(Locks& locks) { return in_scope(holding(locks.a, touch(locks.b)), holding(locks.b, touch(locks.a))); }

Task<> fail_later() {
  co_await sleep(1h);
  throw std::runtime_error("the other branch has failed");
}

Task<> survive(Task<> work) {
  try {
    co_await work;
  } catch (const std::runtime_error&) {
    co_return;
  }
  FAIL("the work did not throw");
}

template <class F>
Task<> await(F future) {
  static_cast<void>(co_await future);
}

Task<> keep_for_an_hour(Mutex<>::Guard) { co_await sleep(1h); }
Task<Mutex<>::Guard> lock_for_caller(Mutex<>& mutex) { co_return co_await mutex.lock(); }

struct Case {
  const char* name;
  std::size_t members;  ///< How many tasks the deadlock has, or 0 if the program ends.
  Task<> (*program)(Locks&);
};

const std::vector<Case> cases{
    {"two locks in opposite orders", 2, inversion},
    {"a task's own lock", 1, [](Locks& l) { return holding(l.a, touch(l.a)); }},
    {"a handle", 2, [](Locks& l) { return holding(l.a, in_task(touch(l.a))); }},
    {"a scope's children", 2, [](Locks& l) { return holding(l.a, in_scope(touch(l.a), touch(l.a))); }},
    {"a join whose branches all wait", 1, [](Locks& l) { return holding(l.a, join(touch(l.a), touch(l.a))); }},
    {"a reader that wants to write", 1,
     [](Locks& l) -> Task<> {
       const auto reader = co_await l.table.read();
       const auto writer = co_await l.table.write();
     }},
    {"a guard from a timeout", 1,
     [](Locks& l) -> Task<> {
       const auto guard = co_await timeout(1s, l.a.lock());
       co_await touch(l.a);
     }},
    {"a guard from another coroutine", 1,
     [](Locks& l) -> Task<> {
       const auto guard = co_await lock_for_caller(l.a);
       co_await touch(l.a);
     }},
    {"a fiber", 1,
     [](Locks& l) {
       return await(fiber([&l] {
         const auto guard = wait(l.a.lock());
         wait(touch(l.a));
       }));
     }},

    {"a wait under a timeout", 0, [](Locks& l) { return holding(l.a, timeout(1h, touch(l.a))); }},
    {"a wait in a select", 0, [](Locks& l) { return holding(l.a, select(touch(l.a), sleep(1h))); }},
    {"a join with a live branch", 0, [](Locks& l) { return survive(holding(l.a, join(touch(l.a), fail_later()))); }},
    {"a scope with a live child", 0,
     [](Locks& l) { return survive(holding(l.a, in_scope(touch(l.a), fail_later()))); }},
    {"a timeout around the scope", 0, [](Locks& l) { return await(timeout(1h, inversion(l))); }},
    {"a timeout two tasks up", 0, [](Locks& l) { return await(timeout(1h, in_task(in_task(inversion(l))))); }},
    {"a timeout around forks", 0,
     [](Locks& l) {
       return await(timeout(1h, parallel(sleep(1s), holding(l.a, touch(l.b)), holding(l.b, touch(l.a)))));
     }},
    {"branches that take turns", 0, [](Locks& l) { return await(join(holding(l.a, sleep(1h)), touch(l.a))); }},
    {"a guard that was handed on", 0,
     [](Locks& l) -> Task<> {
       auto guard = co_await l.a.lock();
       spawn(keep_for_an_hour(std::move(guard)));
       co_await touch(l.a);
     }},
    {"a coroutine that was handed on with its guard", 0,
     [](Locks& l) -> Task<> {
       Task<> holder = holding(l.a, sleep(1h));
       static_cast<void>(co_await timeout(1min, borrow(holder)));
       spawn(std::move(holder));
       co_await touch(l.a);
     }},
    {"a reader that has left", 0,
     [](Locks& l) -> Task<> {
       auto first = co_await l.table.read();
       std::optional second = l.table.try_read();
       first.unlock();
       spawn(fiber([kept = std::move(second)] { wait(sleep(1h)); }));
       const auto writer = co_await l.table.write();
     }},
};

/// Returns the dump of the deadlock, if there is one.
std::optional<Dump> deadlock_of(std::uint64_t seed, Task<> (*program)(Locks&), int& ticks, SimOptions options = {}) {
  Locks locks;
  options.max_steps = 20'000;
  try {
    simulate(
        seed,
        [&] {
          spawn(tick(ticks));
          return program(locks);
        },
        options);
  } catch (const Deadlock& deadlock) {
    return deadlock.dump();
  }
  return std::nullopt;
}

TEST_CASE("a cycle is reported as it forms, unless something can still end it") {
  for (const Case& each : cases) {
    for (std::uint64_t seed = 1; seed <= 4; ++seed) {
      INFO(std::string(each.name), ", seed ", seed);
      int ticks = 0;
      const std::optional<Dump> dump = deadlock_of(seed, each.program, ticks, {.spurious_polls = seed % 2 == 0});
      REQUIRE(dump.has_value() == (each.members > 0));
      if (!dump) continue;
      CHECK(ticks == 0);
      REQUIRE(dump->cycles.size() == 1);
      CHECK(dump->cycles[0].is_deadlock);
      CHECK(dump->cycles[0].members.size() == each.members);
    }
  }
}

TEST_CASE("a cycle is found without a lock, behind many tasks, and once its timeout has gone") {
  const auto own_handle = [](Locks&) -> Task<> {
    JoinHandle<> handle;
    handle = spawn([&]() -> Task<> { co_await borrow(handle); });
    co_await stay_up();
  };
  const auto crowd = [](Locks& l) -> Task<> {
    for (int i = 0; i < 1000; ++i) spawn(holding(l.a, touch(l.a)));
    co_await stay_up();
  };
  const auto uncovered = [](Locks& l) -> Task<> {
    auto handle = spawn(inversion(l));
    static_cast<void>(co_await timeout(1h, borrow(handle)));
    co_await handle;
  };
  for (Task<> (*program)(Locks&) : {+own_handle, +crowd, +uncovered}) {
    int ticks = 0;
    CHECK(deadlock_of(1, program, ticks).value().cycles.size() == 1);
  }
}

/// Starts a cycle that nobody awaits, which forms after one second.
template <Task<> (*rest)(Locks&, JoinHandle<>&)>
Task<> beside_cycle(Locks& locks) {
  auto handle = spawn(in_task(inversion(locks)));
  co_await sleep(1h);
  co_await rest(locks, handle);
}

Task<> cancel_and_go_on(Locks& locks, JoinHandle<>& handle) {
  handle.cancel();
  co_await touch(locks.a);
  co_await sleep(11'000min);
}

Task<> cancel_and_end(Locks&, JoinHandle<>& handle) { co_return handle.cancel(); }
Task<> just_end(Locks&, JoinHandle<>&) { co_return; }
Task<> never_end(Locks&, JoinHandle<>&) { return stay_up(); }

Task<> crash_with_cycle(Locks& locks) {
  Cluster cluster;
  const Host host = cluster.add("db", [&] { return inversion(locks); });
  co_await sleep(1h);
  co_await host.crash();
  co_await stay_up();
}

TEST_CASE("a cycle that the root does not wait for is forgiven if the program cancels it") {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    int ticks = 0;
    CHECK(!deadlock_of(seed, beside_cycle<cancel_and_end>, ticks));
  }
  int ticks = 0;
  CHECK(!deadlock_of(1, beside_cycle<cancel_and_go_on>, ticks));
  CHECK(!deadlock_of(1, beside_cycle<just_end>, ticks, {.report_cycles = false}));
}

TEST_CASE("a cycle that stands is reported with its time, when its process stops or after many steps") {
  struct Ending {
    Task<> (*program)(Locks&);
    int least_ticks;
    int most_ticks;
  };
  for (const Ending& each : {Ending{beside_cycle<just_end>, 59, 60}, Ending{crash_with_cycle, 59, 60},
                             Ending{beside_cycle<never_end>, 3000, 10'100}}) {
    for (const bool spurious_polls : {false, true}) {
      CAPTURE(each.least_ticks);
      Locks locks;
      int ticks = 0;
      const auto test = [&] {
        spawn(tick(ticks));
        return each.program(locks);
      };
      CHECK_THROWS_WITH_AS(simulate(1, test, {.max_steps = 20'000, .spurious_polls = spurious_polls}),
                           doctest::Contains("a cycle, which formed at 1.000000 s"), Deadlock);
      CHECK((each.least_ticks <= ticks && ticks <= each.most_ticks));
    }
  }
}

TEST_CASE("a dump in a cluster names each task's host, and says which host is paused") {
  const auto test = []() -> Task<> {
    Cluster cluster;
    cluster.add("web", stay_up);
    const Host db = cluster.add("db", stay_up);
    co_await sleep(1s);
    db.pause();
    co_await stay_up();
  };
  try {
    simulate(1, test);
    FAIL("it ended");
  } catch (const Deadlock& deadlock) {
    const std::string text = deadlock.what() + to_json(deadlock.dump());
    CAPTURE(text);
    for (const char* part :
         {R"(on host "test")", R"(on host "web")", R"(on paused host "db")", R"("host":"db","is_host_paused":true)"})
      CHECK(text.find(part) != std::string::npos);
  }
}

}  // namespace
}  // namespace rouse::test::cycles
