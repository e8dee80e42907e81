// Faults by seed, and rare branches.
#include <algorithm>
#include <set>
#include <string>

#include "sim/seeds.hpp"

namespace rouse::test::faults {
namespace {

std::ptrdiff_t count_down(const Cluster& cluster) {
  return std::ranges::count_if(cluster.hosts(),
                               [](const Host& host) { return !host.is_running() || host.is_paused(); });
}

Task<> note_most_down(const Cluster& cluster, std::ptrdiff_t& most) {
  for (;;) {
    most = std::max(most, count_down(cluster));
    co_await sleep(100ms);
  }
}

TEST_CASE("injected faults keep to their limits, and all end, also when the call is cancelled") {
  std::ptrdiff_t most = 0;
  int starts = 0;
  on_seeds(40, [&]() -> Task<> {
    int spared_starts = 0;
    Cluster cluster;
    for (const char* name : {"a", "b", "c"}) cluster.add(name, [&] { return ++starts, stay_up(); });
    cluster.add("client", [&] { return ++spared_starts, stay_up(); }, {.spared = true});
    const Clock::time_point start = Clock::now();
    co_await race(cluster.inject_faults(20s, {.most_down = 2}), note_most_down(cluster, most));
    CHECK(Clock::now() - start == 20s);
    CHECK(count_down(cluster) == 0);

    const Result<void> ended = co_await timeout(10s, cluster.inject_faults(1h));
    CHECK(!ended);
    CHECK(count_down(cluster) == 0);
    CHECK(spared_starts == 1);
  });
  CHECK(most == 2);
  CHECK(starts > 2 * 3 * 40);
}

TEST_CASE("a kind of fault that is switched off is not injected") {
  on_seeds(20, []() -> Task<> {
    std::ptrdiff_t most = 0;
    Cluster cluster;
    cluster.add("a", stay_up);
    cluster.add("b", stay_up);
    co_await race(cluster.inject_faults(1min, {.crashes = false, .pauses = false}), note_most_down(cluster, most));
    CHECK(most == 0);
  });
}

TEST_CASE("buggify is on in some seeds, at each place on its own, and never outside a simulation") {
  CHECK(!buggify(1));
  std::set<std::string> outcomes;
  on_seeds(64, [&]() -> Task<> {
    std::string taken;
    for (int round = 0; round < 2; ++round) {
      if (buggify(1)) taken += 'a';
      if (buggify(1)) taken += 'b';
      if (buggify(0)) taken += 'c';
    }
    outcomes.insert(taken);
    CHECK_THROWS_AS(buggify(2), std::invalid_argument);
    co_return;
  });
  CHECK(outcomes == std::set<std::string>{"", "aa", "bb", "abab"});
}

}  // namespace
}  // namespace rouse::test::faults
