#include <cstdlib>
#include <set>

#include <rouse/rouse.hpp>

#include "support/support.hpp"

namespace rouse::test {
namespace {

Task<> fails_with_seed_seven() {
  co_await yield_now();
  if (simulation_seed() == 7) throw std::runtime_error("unlucky");
}

Task<> three_steps(int& done) {
  for (int step = 0; step < 3; ++step) {
    co_await sleep(1s);
    ++done;
  }
}

}  // namespace

TEST_CASE("explore reports the first seed that fails, and how to replay it") {
  CHECK(explore(fails_with_seed_seven, {.seeds = 6}).runs == 6);
  CHECK(explore(fails_with_seed_seven, {.seeds = 6, .first_seed = 8}).seeds == 6);
  try {
    explore(fails_with_seed_seven);
    FAIL("it passed");
  } catch (const SeedFailed& failed) {
    CHECK(failed.seed() == 7);
    CHECK(std::string(failed.what()) ==
          "seed 7 fails. Replay it with ROUSE_SEED=7.\nunlucky\n\nTo replay:\n" + failed.replay_command());
    CHECK(failed.replay_command().starts_with("ROUSE_SEED=7 "));
    CHECK_THROWS_WITH(std::rethrow_exception(failed.cause()), "unlucky");
  }
  CHECK_THROWS_WITH_AS(explore([] { return timeout(1s, sleep(2s)); }), doctest::Contains("elapsed"), SeedFailed);
  CHECK_THROWS_AS(explore(fails_with_seed_seven, {.seeds = 0}), std::invalid_argument);
}

TEST_CASE("ROUSE_SEED picks one seed, and must be a number") {
  const ChildResult child = run_in_child([] {
    setenv("ROUSE_SEED", "12345", 1);  // NOLINT(concurrency-mt-unsafe)
    CHECK(explore(fails_with_seed_seven, {.print_seeds = true}).runs == 1);
    setenv("ROUSE_SEED", "-1", 1);  // NOLINT(concurrency-mt-unsafe)
    explore(fails_with_seed_seven);
  });
  CHECK(child.printed("rouse: seed 12345"));
  CHECK(child.aborted_with("ROUSE_SEED must be a whole number"));
}

TEST_CASE("a framework's own ways of failing name the seed too") {
  int runs = 0;
  CHECK_THROWS_WITH(explore(yield_now, {.has_failed = [&] { return ++runs == 3; }}), doctest::Contains("ROUSE_SEED=3"));
  const ChildResult child = run_in_child([] {
    int caught = 0;
    try {
      explore([] { return fiber([] { throw 5; }); });
    } catch (const int thrown) {
      caught = thrown;
    }
    CHECK(caught == 5);
  });
  CHECK((child.succeeded() && child.printed("ROUSE_SEED=1")));
}

TEST_CASE("the future under test is cancelled at each of its waits in turn") {
  std::set<int> cancelled_after;
  const auto test = [&]() -> Task<> {
    int done = 0;
    const auto finished = co_await under_test(three_steps(done));
    CHECK(finished.has_value() == (done == 3));
    if (!finished) cancelled_after.insert(done);
  };
  CHECK(explore(test, {.seeds = 5}).runs == 5);
  block_on(under_test(yield_now()));
  CHECK(cancelled_after.empty());
  CHECK(explore(test, {.seeds = 1, .cancel_at_each_wait = true}).runs >= 7);
  CHECK(cancelled_after == std::set{0, 1, 2});

  const auto miscompiled = []() -> Task<> {
    int done = 0;
    static_cast<void>(co_await under_test(three_steps(done)));
    if (done == 2) throw std::logic_error("half done");
  };
  CHECK_THROWS_WITH(explore(miscompiled, {.cancel_at_each_wait = true}),
                    doctest::Contains("cancelled at its wait number"));
}

TEST_CASE("under_test drains its future even before the first poll") {
  bool cleaned_up = false;
  auto marked = under_test(finally(yield_now(), fiber([&] { cleaned_up = true; })));
  CHECK(Poller().cancel(marked));
  CHECK(cleaned_up);
}

Task<> wait_for_nothing() {
  Event never;
  co_await never.wait();
}

TEST_CASE("the stacks in a report begin at the test and at each host's program") {
  std::string report;
  try {
    explore([]() -> Task<> {
      Cluster cluster;
      const Host host = cluster.add("db", wait_for_nothing);
      co_await host.spawner().spawn(wait_for_nothing());
    });
  } catch (const SeedFailed& failure) {
    report = failure.what();
  }
  CAPTURE(report);
  CHECK(report.find("wait_for_nothing") != std::string::npos);
  CHECK(report.find("rouse::detail::") == std::string::npos);
}

TEST_CASE("with nothing marked, the whole test is cancelled") {
  std::set<int> ended_after;
  const auto test = [&]() -> Task<> {
    int done = 0;
    co_await finally(three_steps(done), fiber([&] { ended_after.insert(done); }));
  };
  explore(test, {.seeds = 1, .cancel_at_each_wait = true});
  CHECK(ended_after == std::set{0, 1, 2, 3});
}

}  // namespace rouse::test
