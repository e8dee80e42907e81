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

/// Counts the crashes of a program, and those that come just after one of its outputs.
struct Crashes {
  int all = 0;
  int after_output = 0;
};

Task<> make_outputs(bool writes, Crashes& crashes) {
  struct Counter {
    ~Counter() {
      ++crashes.all;
      if (Clock::now() - latest_output <= 2ms) ++crashes.after_output;
    }
    Crashes& crashes;
    Clock::time_point latest_output;
  } counter{crashes, {}};
  const UdpSocket socket = *UdpSocket::bind("0.0.0.0:9");
  for (;;) {
    co_await sleep(100ms);
    counter.latest_output = Clock::now();
    if (writes) {
      static_cast<void>(co_await fs::write("/file", "x"));
    } else {
      static_cast<void>(co_await socket.send_to("x", socket.local_address()));
    }
  }
}

TEST_CASE("many crashes come right after a write or a send, where few would at random times") {
  constexpr FaultOptions only_crashes{.pauses = false, .disks = false, .clocks = false};
  for (const bool writes : {false, true}) {
    CAPTURE(writes);
    Crashes crashes;
    on_seeds(10, [&]() -> Task<> {
      Cluster cluster;
      cluster.add("a", [&] { return make_outputs(writes, crashes); }, {.disk = {.longest_delay = 0s}});
      co_await cluster.inject_faults(15s, only_crashes);
    });
    CHECK(crashes.after_output > crashes.all / 4);
    CHECK(crashes.after_output < crashes.all);
  }
}

Task<> check_disk_and_clock() {
  const Clock::time_point start = Clock::now();
  const Result<void> written = co_await fs::write("/file", "x");
  CHECK(written);
  CHECK(Clock::now() - start < 5ms);
  co_await sleep(1min);
}

TEST_CASE("faults that overlap on one host leave its disk and its clock as they were") {
  on_seeds(30, []() -> Task<> {
    Cluster cluster;
    const Host host = cluster.add("a", stay_up);
    co_await cluster.inject_faults(1min, {.crashes = false, .pauses = false});
    const Clock::time_point start = Clock::now();
    co_await host.spawner().spawn(check_disk_and_clock());
    CHECK(std::chrono::abs(Clock::now() - start - 1min) < 5ms);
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
