// What a failed seed says about itself.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include <rouse/rouse.hpp>

#include "sim/record/report.hpp"
#include "sim/seeds.hpp"
#include "sim/simulation.hpp"
#include "thread/kernel_files.hpp"

namespace rouse::test::timelines {
namespace {

using doctest::Contains;

SeedFailed failure_of(Task<> (*test)()) {
  try {
    explore(test, {.seeds = 1});
  } catch (const SeedFailed& failed) {
    return failed;
  }
  throw std::logic_error("the seed has passed");
}

Task<> say_goodbye() {
  co_await sleep(1h);
  annotate("says goodbye");
}

Task<> lead() {
  annotate("becomes \"leader\"\n");
  co_await finally(stay_up(), say_goodbye());
}

Task<> story() {
  Cluster cluster;
  const Host db = cluster.add("db", lead);
  co_await sleep(1s);
  db.pause();
  cluster.partition(current_host(), db);
  co_await sleep(1s);
  co_await db.crash();
  cluster.heal();
  db.restart();
  co_await sleep(1s);
  cluster.isolate(db);
  co_await sleep(1s);
  throw std::runtime_error("lost a write");
}

constexpr const char* story_as_text = R"(   0.000000000 s  db    starts
   0.000000000 s  db    becomes \"leader\"\n
   1.000000000 s  db    is paused
   1.000000000 s  test  is cut off from db
   2.000000000 s  db    crashes
3602.000000000 s  test  heals all partitions
3602.000000000 s  db    starts
3602.000000000 s  db    becomes \"leader\"\n
3603.000000000 s  db    is cut off from all other hosts
3604.000000000 s  test  throws an exception
)";

TEST_CASE("a failed seed has its timeline, without the drains of crashed hosts") {
  annotate("nothing happens outside a simulation");
  const SeedFailed failed = failure_of(story);
  CHECK(to_string(failed.timeline()) == story_as_text);
  CHECK(std::string(failed.what())
            .starts_with("seed 1 fails. Replay it with ROUSE_SEED=1.\nlost a write\n\n" + std::string(story_as_text) +
                         "With ROUSE_TIMELINE=PATH"));
  std::string spans;
  for (const Timeline::Event& event : failed.timeline().events) {
    if (event.until != event.at) spans += event.text + " until " + std::to_string(event.until / 1s) + "; ";
  }
  CHECK(spans ==
        "is paused until 2; is cut off from db until 3602; crashes until 3602; "
        "is cut off from all other hosts until 3604; ");

  Timeline plain;
  CHECK_THROWS_WITH(simulate(1, story, {.timeline = &plain}), "lost a write");
  CHECK(to_string(plain) == story_as_text);
}

TEST_CASE("the failure of any task of a host names the host") {
  const SeedFailed failed = failure_of([]() -> Task<> {
    Cluster cluster;
    cluster.add("web", lead);
    cluster.add("db", []() -> Task<> {
      spawn(fiber([] { throw std::logic_error("two leaders"); }));
      co_await stay_up();
    });
    co_await sleep(1s);
  });
  CHECK(failed.what() == Contains("seed 1 fails on the host db. Replay it with ROUSE_SEED=1."));
  CHECK(to_string(failed.timeline()).ends_with("db    fails: two leaders\n"));
  CHECK_THROWS_WITH(std::rethrow_exception(failed.cause()), "two leaders");
}

TEST_CASE("a timeline is bounded, says what it has dropped, and keeps its faults among many messages") {
  const SeedFailed failed = failure_of([]() -> Task<> {
    Cluster cluster;
    const Host db = cluster.add("db", stay_up);
    co_await sleep(1s);
    db.pause();
    detail::SimHost& host = db.state();
    for (std::size_t size = 0; size < 50'100; ++size)
      host.simulation.recorder.message({"a probe", host, host, 1, 2, size, host.now() + 1ms});
    for (int line = 0; line < 10'004; ++line) annotate("is busy");
    annotate(std::string(1000, 'x'));
    throw std::runtime_error("too much");
  });
  const Timeline& timeline = failed.timeline();
  CHECK(timeline.events.size() == 60'003);
  CHECK((timeline.dropped_faults == 0 && timeline.dropped_annotations == 5 && timeline.dropped_messages == 100));
  const std::string text = failed.what();
  CHECK(std::ranges::count(text, '\n') < 40);
  for (const char* part : {"left out: annotations 9990, messages 50090.\n", "db    is paused\n", "xxx...\n",
                           "a probe: 50099 bytes from port 1 to db:2, due at 1.001000000 s\n"})
    CHECK(text.c_str() == Contains(part));
  CHECK(text.ends_with("\nTo replay:\n" + failed.replay_command()));
}

TEST_CASE("a shell reads the words of a replay command back as they were") {
  using namespace std::string_literals;
  const std::string awkward = "it's\0$HOME `id` \\ \"*\" ~\0\0two\nlines\t\xff\0-tc=a,b\0"s;
  const std::string command = detail::shell_command("printf\0%s\\0\0"s + awkward);
  CHECK(command.find('\t') == std::string::npos);
  CHECK(command.ends_with(" -tc=a,b"));
  CHECK(LocalRuntime().block_on(run_process({"sh", "-c", command})).value().out == awkward);
  CHECK(detail::shell_command("./a=b\0c=d\0"s) == "'./a=b' c=d");
  CHECK(detail::replay_command(7).c_str() == Contains("sim_tests"));
}

TEST_CASE(
    "ROUSE_TIMELINE gets the timeline of a failed seed or of a plain run, and no later run overwrites a failure") {
  const ChildResult child = run_in_child([] {
    std::string folder = std::filesystem::temp_directory_path() / "rouse-XXXXXX";
    REQUIRE(mkdtemp(folder.data()) != nullptr);
    const std::string path = folder + "/run";
    setenv("ROUSE_TIMELINE", path.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    explore(yield_now, {.seeds = 1});
    CHECK(std::filesystem::is_empty(folder));
    const SeedFailed failed = failure_of(story);
    CHECK(failed.what() == Contains(("The timeline is in " + path + ".txt").c_str()));
    CHECK(detail::read_kernel_file(path + ".json") == to_json(failed.timeline()));
    simulate(1, fiber([] { annotate("passes"); }));
    CHECK(detail::read_kernel_file(path + "-2.txt") == "0.000000000 s  test  passes\n");
    CHECK_THROWS(simulate(1, story));
    simulate(1, yield_now);
    for (const char* kept : {".txt", "-2.txt"}) CHECK(detail::read_kernel_file(path + kept) == story_as_text);
    std::filesystem::remove_all(folder);
    CHECK(failure_of(story).what() == Contains("/run-3.txt: No such file or directory."));
  });
  INFO(child.output);
  CHECK((child.succeeded() && child.printed("rouse: The timeline is in ")));
}

}  // namespace
}  // namespace rouse::test::timelines
