// The check that runs each seed twice.
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include <rouse/rouse.hpp>

#include "sim/seeds.hpp"

namespace rouse::test::determinism {
namespace {

using doctest::Contains;

/// Returns the message of the failure, or nothing if all seeds pass.
std::string report_of(const std::function<Task<>()>& test, ExploreOptions options = {.seeds = 64}) {
  options.check_determinism = true;
  try {
    explore(test, options);
  } catch (const SeedFailed& failed) {
    return failed.what();
  }
  return {};
}

/// Each of these does something that depends on a number.
using Use = Task<> (*)(std::uint64_t number);

constexpr int line_of_sleep = __LINE__ + 1;
Task<> sleep_for(std::uint64_t number) { co_await sleep(Clock::duration(1 + number % 1'000'000'007)); }

Task<> branch(std::uint64_t number) {
  if (number % 1'000'003 % 2 == 0) co_await sleep(1s);
  co_await sleep(1s);
}

Task<> send(std::uint64_t number) {
  const TcpListener listener = TcpListener::bind(":80").value();
  const Result<TcpStream> stream = co_await TcpStream::connect("db:80");
  const Result<void> sent = co_await stream->write_all(std::as_bytes(std::span(&number, 1)));
  sent.value();
}

Task<> write_file(std::uint64_t number) {
  const Result<void> written = co_await rouse::fs::write("number", std::as_bytes(std::span(&number, 1)));
  written.value();
}

Task<> say(std::uint64_t number) { co_return annotate(std::to_string(number)); }

Task<> draw(std::uint64_t number) {
  for (std::uint64_t count = number % 101; count > 0; --count) static_cast<void>(random());
  co_return;
}

Task<> on_a_host(std::function<Task<>()> program) {
  Cluster cluster;
  co_await cluster.add("db", program).stopped();
}

TEST_CASE("a real clock, an unseeded random number and state that outlives a run are caught, whatever they decide") {
  std::uint64_t runs = 0;
  const std::vector<std::function<std::uint64_t()>> sources{
      [] { return static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count()); },
      [] { return std::random_device()(); }, [&] { return ++runs; }};
  const std::vector<std::pair<Use, const char*>> uses{
      {sleep_for, "host db polls task"}, {branch, "takes another path"}, {send, "sends, writes"},
      {write_file, "sends, writes"},     {say, "sends, writes"},         {draw, "random numbers"}};
  for (const auto& use : uses) {
    for (const auto& source : sources) {
      const std::string report = report_of([&] { return on_a_host([&] { return use.first(source()); }); });
      CHECK(report.c_str() == Contains("is not deterministic. Replay it with ROUSE_SEED="));
      CHECK(report.c_str() == Contains(use.second));
    }
    CHECK(report_of([&] { return on_a_host([&] { return use.first(random()); }); }, {.seeds = 5}).empty());
  }
}

TEST_CASE("the report names the step, its time, its host and its task, and where the task waits") {
  std::uint64_t runs = 0;
  const auto test = [&]() -> Task<> {
    co_await sleep(1500ms);
    annotate(std::to_string(++runs));
    co_await sleep_for(1);
  };
  const std::string report = report_of(test);
  const std::string waits = "after this step it waits at " __FILE__ ":" + std::to_string(line_of_sleep) + ", under ";
  for (const char* part : {"first differ at step 2: ", "second run: at 1.500000000 s, host test polls task #",
                           ", spawned at " __FILE__, "since step 1 the task waits at " __FILE__, waits.c_str()})
    CHECK(report.c_str() == Contains(part));
  CHECK(report.find("explore.hpp") == std::string::npos);
}

TEST_CASE("the check tells a failure that replays from one that does not") {
  const auto report_if_failing = [](bool first, bool second) {
    int runs = 0;
    return report_of([&]() -> Task<> {
      if (++runs == 1 ? first : second) throw std::runtime_error("wrong in run " + std::to_string(runs));
      co_return;
    });
  };
  CHECK(report_if_failing(true, true).starts_with("seed 1 fails."));
  for (const bool first : {true, false}) {
    const std::string report = report_if_failing(first, !first);
    CHECK(report.starts_with("seed 1 is not deterministic."));
    CHECK(report.c_str() == Contains("after this step it throws"));
    CHECK(report.c_str() == Contains(first ? "wrong in run 1" : "wrong in run 2"));
  }
  int calls = 0;
  const std::string report = report_of([] { return sleep_for(1); }, {.has_failed = [&] { return ++calls == 2; }});
  CHECK(report.c_str() == Contains("only one of them fails"));
}

TEST_CASE("each cancelled run is checked too") {
  std::uint64_t cancellations = 0;
  const auto test = [&]() -> Task<> {
    const auto finished = co_await under_test(branch(0));
    if (!finished) co_await say(++cancellations);
  };
  CHECK(report_of(test).empty());
  CHECK(report_of(test, {.cancel_at_each_wait = true}).c_str() ==
        Contains("is not deterministic, cancelled at its wait number 1."));
}

TEST_CASE("addresses, faults, wide tasks and waits in place raise no false alarm") {
  std::vector<std::unique_ptr<int>> moves_the_heap;
  const auto program = [&]() -> Task<> {
    const int* address = moves_the_heap.emplace_back(std::make_unique<int>()).get();
    const std::string name = std::to_string(reinterpret_cast<std::uintptr_t>(address));
    std::vector<Task<>> naps;
    naps.reserve(70);
    while (naps.size() < 70) naps.push_back(sleep_for(random(2) * 1'000'000));
    co_await spawn(join_all(std::move(naps)), {.name = name});
    co_await spawn_blocking([] {});
    co_await finally(stay_up(), fiber([] { wait(sleep(1ms)); }));
  };
  const auto test = [&]() -> Task<> {
    Cluster cluster;
    cluster.add("a", program);
    cluster.add("b", program);
    co_await cluster.inject_faults(2s);
  };
  const ExploreOptions options{.seeds = 5, .simulation = {.spurious_polls = true}, .check_determinism = true};
  CHECK(explore(test, options).runs == 10);
  CHECK(report_of(test, {.seeds = 1, .cancel_at_each_wait = true}).empty());
}

}  // namespace
}  // namespace rouse::test::determinism
