#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "observe/observed.hpp"
#include "support/loopback.hpp"
#include "support/tasks.hpp"

namespace rouse::test {
namespace {

constexpr unsigned nap_line = __LINE__ + 1;
Task<> nap() { co_await sleep(1h); }

Task<> nap_below(int depth) {
  if (depth == 0) co_return co_await nap();
  co_await nap_below(depth - 1);
}

Task<> nested_scopes(int depth, int width) {
  co_await scope([&](Scope& children) -> Task<> {
    for (int i = 0; i < width; ++i) children.spawn(depth == 1 ? nap() : nested_scopes(depth - 1, width));
    co_return;
  });
}

Dump dump_at_rest(const Runtime& runtime, std::size_t tasks) {
  Dump dump;
  eventually([&] {
    dump = runtime.dump();
    return dump.tasks == tasks &&
           std::ranges::all_of(dump.groups, [](const TaskGroup& group) { return group.status == TaskStatus::waiting; });
  });
  return dump;
}

std::multiset<std::uint64_t> ids_in(const Dump& dump) {
  std::multiset<std::uint64_t> ids;
  for (const TaskGroup& group : dump.groups) {
    for (const TaskInfo& task : group.tasks) ids.insert(task.id);
  }
  return ids;
}

}  // namespace

TEST_CASE("a dump groups equal stacks, and gives each task's id, name, place and frames") {
  on_each_runtime([](Runtime& runtime) {
    CHECK(to_string(runtime.dump()) == "0 tasks\n");
    const unsigned spawn_line = __LINE__ + 1;
    for (int i = 0; i < 500; ++i) runtime.spawn(nap_below(100), {.name = "napper " + std::to_string(i)});
    const Dump dump = dump_at_rest(runtime, 500);
    REQUIRE(dump.groups.size() == 1);
    const TaskGroup& group = dump.groups[0];
    CHECK(group.spawned_at.line() == spawn_line);
    CHECK(std::ranges::count(group.tasks, "napper 499", &TaskInfo::name) == 1);
    CHECK(std::ranges::adjacent_find(group.tasks, {}, &TaskInfo::id) == group.tasks.end());
    REQUIRE(group.stack.size() == 4);
    CHECK((has_text(group.stack[0].text, "nap_below") && group.stack[0].count == 100));
    CHECK(group.stack[2].place.line() == nap_line);
    CHECK(group.stack[3].text == "a timer");
    CHECK(std::ranges::count(to_string(dump), '\n') == 7);
    CHECK(ids_in(runtime.dump()) == ids_in(dump));
  });
}

TEST_CASE("a dump says what is waited for, through combinators and fibers") {
  Mutex<int> mutex(0);
  const auto held = mutex.try_lock();
  Runtime runtime({.workers = 2});
  const Connection ends = runtime.block_on(connect_pair());
  std::array<char, 1> buffer{};
  std::vector<Task<>> naps(50);
  std::ranges::generate(naps, nap);
  const unsigned wait_line = __LINE__ + 1;
  auto locker = runtime.spawn(fiber([&] { static_cast<void>(wait(mutex.lock())); }));
  runtime.spawn(select(std::move(locker), timeout(1h, ends.client.read(buffer)), join_all(std::move(naps))));
  const std::string text = to_string(dump_at_rest(runtime, 2));
  CAPTURE(text);
  CHECK(has_text(text, "dump_test.cpp:" + std::to_string(wait_line) + "\n  waits for a Mutex<int> made at "));
  CHECK(has_text(text, "  a branch:\n    waits for another task: task #"));
  CHECK(has_text(text, "\n  a branch:\n    waits for a socket, to read\n"));
  CHECK(has_text(text, "    50 equal branches:\n"));
  runtime.shutdown(0s);
  runtime.run();
}

TEST_CASE("a dump shows children under their scope, at any depth") {
  Runtime runtime({.workers = 2});
  auto wide = runtime.spawn(nested_scopes(3, 4));
  const Dump dump = dump_at_rest(runtime, 1 + 4 + 16 + 64);
  REQUIRE(dump.groups.size() == 4);
  for (std::size_t depth = 1; depth < 4; ++depth) {
    CHECK(dump.groups[depth].depth == depth);
    CHECK(dump.groups[depth].tasks.size() == 4 * dump.groups[depth - 1].tasks.size());
    CHECK(std::ranges::count(dump.groups[depth].tasks, dump.groups[depth - 1].tasks[0].id, &TaskInfo::parent) == 4);
  }
  wide.cancel();
  runtime.run();

  const int depth = scaled(20'000);
  runtime.spawn(nested_scopes(depth, 1));
  const Dump deep = dump_at_rest(runtime, depth + 1);
  CHECK(deep.groups.back().depth == depth);
  CHECK(to_string(deep).size() < std::size_t{1000} * depth);
}

TEST_CASE("a dump works when every worker is stuck, and has the tasks that never ran") {
  for (const std::size_t workers : {1, 3}) {
    Runtime runtime({.workers = workers});
    std::atomic<int> ran = 0;
    {
      Jam jam;
      for (std::size_t i = 0; i < workers; ++i) jam.add(runtime, i == 1 ? "named" : "", i < 2);
      for (int i = 0; i < 1000; ++i) runtime.spawn(fiber([&] { ++ran; }));
      const Dump dump = runtime.dump();
      CHECK(dump.tasks == workers + 1000);
      REQUIRE(dump.groups.size() == workers + 1);
      std::set<std::size_t> stuck;
      for (const TaskGroup& group : std::span(dump.groups).first(workers)) {
        CHECK((group.status == TaskStatus::running && group.stack.empty()));
        stuck.insert(group.worker.value());
      }
      CHECK(stuck.size() == workers);
      CHECK(dump.groups.back().status == TaskStatus::queued);
      CHECK(ids_in(runtime.dump()) == ids_in(dump));
    }
    runtime.run();
    CHECK(ran == 1000);
  }
}

TEST_CASE("a task can dump its own runtime, and sees the stacks of tasks that have yielded") {
  Runtime runtime({.workers = 1});
  const Dump dump = runtime.block_on([&]() -> Task<Dump> {
    for (int i = 0; i < 10; ++i) spawn(yield_for_ever());
    co_await yield_now();
    co_return runtime.dump();
  });
  REQUIRE(dump.groups.size() == 2);
  CHECK(dump.groups[0].worker == 0);
  CHECK(dump.groups[1].tasks.size() == 10);
  CHECK(dump.groups[1].status == TaskStatus::queued);
  CHECK(has_text(dump.groups[1].stack.at(0).text, "yield_for_ever"));
}

TEST_CASE("a dump shows a task in the LIFO slot as queued, and the tasks that a dump moves soon run again") {
  Runtime runtime({.workers = 1});
  runtime.block_on([&]() -> Task<> {
    const Gate gate;
    spawn(gate.wait());
    co_await yield_now();
    gate.open();
    CHECK(runtime.dump().groups.at(1).status == TaskStatus::queued);

    constexpr int others = 3000;
    for (int i = 0; i < others; ++i) spawn(yield_for_ever());
    co_await yield_now();
    const std::uint64_t polls = runtime.metrics().workers[0].polls;
    CHECK(runtime.dump().tasks == others + 1);
    CHECK(runtime.metrics().injection_queue_depth == others);
    while (runtime.metrics().injection_queue_depth > 0) co_await yield_now();
    // The moved tasks share the time with those that have run again and yielded.
    CHECK(runtime.metrics().workers[0].polls - polls < 5 * others);
  });
}

TEST_CASE("any name comes out of a dump as text") {
  Runtime runtime({.workers = 1});
  runtime.spawn(nap(), {.name = awkward_name});
  const Dump dump = dump_at_rest(runtime, 1);
  CHECK(has_text(to_string(dump), awkward_name_quoted));
  const nlohmann::json group = nlohmann::json::parse(to_json(dump)).at("groups").at(0);
  CHECK(group.at("tasks").at(0).at("name").get<std::string>() == awkward_name_as_text);
  CHECK(group.at("state") == "waiting");
  CHECK(has_text(group.at("stack").at(0).at("at"), "dump_test.cpp:" + std::to_string(nap_line)));
  CHECK(group.at("stack").at(1).at("for") == "a timer");
}

TEST_CASE("dumps, stall reports and traces run while tasks start, migrate and end") {
  const auto churn = [&](int number) -> Task<> {
    co_await scope([&](Scope& children) -> Task<> {
      children.spawn(fiber([] { wait(yield_now()); }), {.name = "child"});
      children.spawn(parallel(yield_now(), sleep(10us)));
      if (number % 200 == 0) std::this_thread::sleep_for(2ms);
      co_await spawn(yield_now());
    });
  };
  std::atomic<int> stalls = 0;
  Runtime runtime({.workers = 4,
                   .histograms = true,
                   .on_stall =
                       [&](const Stall&) {
                         static_cast<void>(runtime.dump());
                         ++stalls;
                       },
                   .stall_threshold = 1ms,
                   .stall_report_gap = 0s,
                   .trace_events = 100});
  for (int i = 0; i < 10; ++i) runtime.spawn(nap());
  const std::multiset<std::uint64_t> nappers = ids_in(dump_at_rest(runtime, 10));
  const auto numbers = std::views::iota(0, scaled(20'000));
  std::size_t most_dumped = 0;
  std::size_t traced = 0;
  // One pass is enough, unless this thread or the reporter gets no CPU for the whole pass.
  while (most_dumped <= nappers.size() + 1 || traced == 0 || stalls == 0) {
    const auto pass = runtime.spawn(for_each_concurrent(numbers, 50, [&](int number) { return spawn(churn(number)); }));
    while (!pass.is_finished()) {
      runtime.start_tracing();
      const std::multiset<std::uint64_t> ids = ids_in(runtime.dump());
      CHECK(std::ranges::adjacent_find(ids) == ids.end());
      CHECK(std::ranges::includes(ids, nappers));
      const Trace trace = runtime.stop_tracing();
      for (const Trace::Poll& poll : trace.polls) CHECK(poll.spawned_at.line() > 0);
      most_dumped = std::max(most_dumped, ids.size());
      traced += trace.polls.size();
    }
  }
}

TEST_CASE("a dump keeps scheduling groups apart, and names each but the default group") {
  on_each_runtime([](Runtime& runtime) {
    const std::vector groups{runtime.default_group(), runtime.group({.name = awkward_name}),
                             runtime.group({.name = awkward_name}), runtime.group({})};
    // A dump shows larger groups first.
    for (std::size_t index = 0; index < groups.size(); ++index) {
      for (std::size_t left = 5 - index; left > 0; --left) runtime.spawn(nap(), {.group = groups[index]});
    }
    const Dump dump = dump_at_rest(runtime, 14);
    REQUIRE(dump.groups.size() == groups.size());
    for (std::size_t index = 0; index < groups.size(); ++index) {
      CHECK(dump.groups[index].scheduling_group == index);
      CHECK(dump.groups[index].scheduling_group_name == groups[index].name());
    }
    const std::string text = to_string(dump);
    CHECK(has_text(text, ", ...), waiting, spawned at "));
    CHECK(has_text(text, ") in group #1 " + std::string(awkward_name_quoted) + ", waiting"));
    CHECK(has_text(text, ") in group #3, waiting"));
    const nlohmann::json parsed = nlohmann::json::parse(to_json(dump)).at("groups");
    CHECK(!parsed.at(0).contains("scheduling_group"));
    CHECK(parsed.at(2).at("scheduling_group") == 2);
    CHECK(parsed.at(2).at("scheduling_group_name").get<std::string>() == awkward_name_as_text);
  });
}

TEST_CASE("a dump shows the scheduling group of a task in its first poll") {
  Runtime runtime({.workers = 1});
  Jam jam;
  jam.add(runtime, {}, true, runtime.group({.name = "batch"}));
  CHECK(runtime.dump().groups.at(0).scheduling_group_name == "batch");
}

TEST_CASE("a simulation's dump shows the scheduling group") {
  const auto hang = []() -> Task<> {
    const Group batch = current_spawner().group({.name = "batch"});
    Event never;
    co_await spawn(never.wait(), {.name = "stuck", .group = batch});
  };
  CHECK_THROWS_WITH_AS(simulate(1, hang), doctest::Contains(R"("stuck" in group #1 "batch", waiting)"), Deadlock);
}

}  // namespace rouse::test
