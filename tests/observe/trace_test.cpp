#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "observe/observed.hpp"
#include "observe/trace_format.hpp"

namespace rouse::test {
namespace {

Task<> yield_times(int count) {
  for (int i = 0; i < count; ++i) co_await yield_now();
}

/// Checks the trace's format, and counts its events by their phase and name.
std::map<std::string, int> count_events(const std::string& trace) {
  CHECK(TraceFormat::first_violation(trace) == "");
  std::map<std::string, int> events;
  const nlohmann::json parsed = nlohmann::json::parse(trace);
  for (const nlohmann::json& event : parsed.at("traceEvents"))
    ++events[event.at("ph").get<std::string>() + ' ' + event.at("name").get<std::string>()];
  return events;
}

Task<> keep_busy() {
  for (;;) {
    co_await spawn(yield_times(2));
    block_in_place([] { std::this_thread::sleep_for(50us); });
    co_await spawn_blocking([] {});
    co_await sleep(random(200) * 1us);
  }
}

}  // namespace

TEST_CASE("a trace has the polls between its start and its stop, each with its wake") {
  Runtime runtime({.workers = 1});
  CHECK_MISUSE(runtime.stop_tracing(), "without start_tracing()");
  for (int round = 0; round < 2; ++round) {
    runtime.block_on(yield_times(10));
    runtime.start_tracing();
    const Gate gate;
    auto waiter = runtime.spawn(gate.wait(), {.name = std::string(100, 'n')});
    gate.block_until_polled();
    runtime.block_on([&]() -> Task<> {
      co_await yield_now();
      gate.open();
    });
    block_on(waiter);
    const Trace trace = runtime.stop_tracing();

    REQUIRE(trace.polls.size() == 4);
    CHECK(trace.overwritten == 0);
    CHECK(trace.polls[0].task_name == std::string(64, 'n'));
    CHECK(trace.polls[1].task_name.empty());
    CHECK(trace.polls[3].task_id == trace.polls[0].task_id);
    CHECK(trace.polls[1].task_id != trace.polls[0].task_id);
    CHECK(trace.polls[0].wake.value().worker == std::nullopt);
    CHECK((trace.polls[2].wake.value().at == trace.polls[1].end));
    const Trace::Wake wake = trace.polls[3].wake.value();
    CHECK((wake.worker == 0 && wake.at >= trace.polls[2].begin && wake.at <= trace.polls[2].end));
  }
}

TEST_CASE("a trace keeps the latest records, and says how many it lost") {
  Runtime runtime({.workers = 1, .trace_events = 100});
  runtime.start_tracing();
  runtime.block_on(yield_times(1000));
  runtime.block_on(yield_now());
  const Trace trace = runtime.stop_tracing();
  CHECK((trace.polls.size() >= 100 && trace.polls.size() <= 127));
  CHECK(trace.overwritten > 870);
  CHECK(TraceFormat::first_violation(to_json(trace)) == "");
  CHECK(trace.polls.back().task_id != trace.polls.front().task_id);
  CHECK_THROWS_WITH(Runtime({.trace_events = 0}), doctest::Contains("trace_events"));
}

TEST_CASE("a trace shows a worker that is stuck throughout, and a worker that is parked") {
  Runtime runtime({.workers = 2});
  Jam jam;
  jam.add(runtime, "stuck");
  runtime.start_tracing();
  Trace trace = runtime.stop_tracing();
  REQUIRE(trace.polls.size() == 1);
  CHECK(trace.polls[0].task_name == "stuck");
  eventually([&] { return runtime.start_tracing(), !(trace = runtime.stop_tracing()).parks.empty(); });
  CHECK(trace.parks[0].worker == 1 - trace.polls.at(0).worker);
  CHECK(TraceFormat::first_violation(to_json(trace)) == "");
}

TEST_CASE("a trace as JSON has tracks, arrows, steals and parks, and any name as text") {
  Runtime runtime({.workers = 2});
  runtime.start_tracing();
  runtime.block_on(fiber([] {
    const auto stolen = spawn(yield_now(), {.name = awkward_name});
    eventually([&] { return stolen.is_finished(); });
    std::this_thread::sleep_for(3ms);
  }));
  const std::uint64_t parks = runtime.metrics().workers[0].parks;
  eventually([&] {
    return runtime.block_on(sleep(1ms)),
           runtime.metrics().workers[0].parks + runtime.metrics().workers[1].parks > parks + 5;
  });
  const Trace trace = runtime.stop_tracing();
  CHECK(std::ranges::any_of(trace.polls, [](const Trace::Poll& poll) { return poll.end - poll.begin > 2ms; }));

  std::map<std::string, int> events = count_events(to_json(trace));
  CHECK(events["M thread_name"] == 3);
  CHECK(events["X " + std::string(awkward_name_as_text)] == 2);
  CHECK(events["i steal"] >= 1);
  CHECK(events["X parked"] >= 1);
  CHECK((events["s wake"] >= 3 && events["s wake"] == events["f wake"]));
}

TEST_CASE("a trace that starts and stops while workers are busy or change threads keeps to the format") {
  Runtime runtime({.workers = 2, .trace_events = 64});
  for (int task = 0; task < 3; ++task) runtime.spawn(keep_busy());
  for (int round = 0; round < 20; ++round) {
    runtime.start_tracing();
    runtime.block_on(sleep(round * 50us));
    CHECK(TraceFormat::first_violation(to_json(runtime.stop_tracing())) == "");
  }
}

TEST_CASE("a simulation's trace has a process for each host, spans for faults and arrows for messages") {
  Timeline timeline;
  const auto test = []() -> Task<> {
    Cluster cluster({.jitter = 0s});
    const Host db = cluster.add("db", [] { return sleep(1h); });
    annotate(awkward_name);
    co_await sleep(1s);
    db.pause();
    const UdpSocket socket = UdpSocket::bind(":0").value();
    const SocketAddress to = db.address().with_port(53);
    for (int count = 0; count < 5; ++count) static_cast<void>(co_await socket.send_to("at one instant", to));
    co_await sleep(1s);
    cluster.isolate(db);
    co_await sleep(1s);
    db.resume();
    co_await sleep(1s);
  };
  simulate(1, test, {.timeline = &timeline});
  const std::string trace = to_json(timeline);
  std::map<std::string, int> events = count_events(trace);
  CHECK(events["M process_name"] == 2);
  CHECK(events["i " + std::string(awkward_name_as_text)] == 1);
  CHECK((events["b is paused"] == 1 && events["e is cut off from all other hosts"] == 1));
  CHECK(events["f message"] == 5);
  CHECK(has_text(trace, R"("name":"resumes","pid":4,"tid":4,"ts":3000000.000)"));
}

TEST_CASE("the checker of the trace format finds each kind of mistake") {
  const std::string slice = R"("ph":"X","ts":1,"dur":2)";
  const std::vector<std::pair<Strings, const char*>> mistakes{
      {{R"("ph":"X","ts":1)"}, "a time is a number"},
      {{R"("ph":"i","ts":"1")"}, "a time is a number"},
      {{R"("ph":"i","ts":1,"s":"x")"}, "scope"},
      {{R"("ph":"M","args":{"name":"a"})"}, "known name"},
      {{slice, R"("ph":"X","ts":2,"dur":2)"}, "nest"},
      {{R"("ph":"b","ts":1,"id":1)", R"("ph":"b","ts":2,"id":1,"name":"other","pid":2)"}, "while it is open"},
      {{R"("ph":"b","ts":1)"}, "a category and an id"},
      {{R"("ph":"b","ts":1,"id":1)", R"("ph":"e","ts":2,"id":2)"}, "follows a beginning"},
      {{slice, R"("ph":"s","ts":1,"id":1)"}, "every flow"},
      {{R"("ph":"s","ts":1,"id":1)", slice}, "binds to a slice"},
      {{slice, R"("ph":"s","ts":1,"id":1)", R"("ph":"f","bp":"e","ts":4,"id":1)"}, "binds to a slice"}};
  for (const auto& mistake : mistakes) {
    std::string events;
    for (const std::string& fields : mistake.first)
      events += (events.empty() ? "{" : ",{") + (R"("name":"n","cat":"c","pid":1,"tid":1,)" + fields) + '}';
    CHECK(has_text(TraceFormat::first_violation(R"({"traceEvents":[)" + events + "]}"), mistake.second));
  }
}

TEST_CASE("a trace shows each poll's scheduling group") {
  Runtime runtime({.workers = 1});
  constexpr std::size_t last = GroupOptions::most_groups - 1;
  for (std::size_t index = 1; index < last; ++index) static_cast<void>(runtime.group({}));
  const Group group = runtime.group({.name = awkward_name});
  runtime.start_tracing();
  block_on(runtime.spawn(yield_now(), {.name = "grouped", .group = group}));
  runtime.block_on(yield_now());
  const Trace trace = runtime.stop_tracing();

  REQUIRE(trace.polls.size() == 4);
  for (std::size_t index = 0; index < trace.polls.size(); ++index) {
    CHECK(trace.polls[index].scheduling_group == (index < 2 ? last : 0));
    CHECK(trace.polls[index].scheduling_group_name == (index < 2 ? awkward_name : "default"));
  }
  const nlohmann::json parsed = nlohmann::json::parse(to_json(trace));
  int grouped = 0;
  for (const nlohmann::json& event : parsed.at("traceEvents")) {
    if (!event.contains("args") || !event.at("args").contains("scheduling_group")) continue;
    ++grouped;
    CHECK(event.at("name") == "grouped");
    CHECK(event.at("args").at("scheduling_group") == last);
    CHECK(event.at("args").at("scheduling_group_name").get<std::string>() == awkward_name_as_text);
  }
  CHECK(grouped == 2);
}

TEST_CASE("a trace shows the scheduling group of a poll that has not ended") {
  Runtime runtime({.workers = 1});
  Jam jam;
  jam.add(runtime, {}, true, runtime.group({.name = "batch"}));
  runtime.start_tracing();
  CHECK(runtime.stop_tracing().polls.at(0).scheduling_group_name == "batch");
}

}  // namespace rouse::test
