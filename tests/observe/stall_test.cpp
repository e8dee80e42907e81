#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "observe/observed.hpp"
#include "support/resting.hpp"

namespace rouse::test {
namespace {

/// Follows the thread that reports stalls, so that a test can tell a suppressed report from a delayed one.
class Reporter {
 public:
  /// Call this in `on_stall`.
  void note_this_thread() { thread_ = gettid(); }

  /// Blocks until the reporter has made a report and then checked every worker many more times. The reporter sleeps for
  /// a quarter of the threshold between two checks, and the kernel counts those sleeps.
  void block_until_it_has_seen_every_stall() const {
    constexpr std::uint64_t looks = 50;
    eventually([&] { return thread_ != 0; });
    const std::uint64_t before = sleeps();
    eventually([&] { return sleeps() > before + looks; });
  }

 private:
  std::uint64_t sleeps() const {
    std::ifstream status("/proc/self/task/" + std::to_string(thread_) + "/status");
    for (std::string word; status >> word && word != "voluntary_ctxt_switches:";) {
    }
    std::uint64_t count = 0;
    REQUIRE(static_cast<bool>(status >> count));
    return count;
  }

  std::atomic<pid_t> thread_ = 0;
};

}  // namespace

TEST_CASE("a stall is reported once, with its task and worker, while it is still stuck") {
  for (const std::string_view name : {std::string_view(), awkward_name}) {
    for (const bool in_first_poll : {true, false}) {
      auto [reports, reported] = unbounded_channel<Stall>();
      Reporter reporter;
      const auto on_stall = [&reporter, sender = reports](const Stall& stall) {
        sender.try_send(stall).value();
        reporter.note_this_thread();
      };
      Runtime runtime({.workers = 2, .on_stall = on_stall, .stall_threshold = 2ms, .stall_report_gap = 0s});
      Jam jam;
      for (int i = 0; i < 2; ++i) jam.add(runtime, name, in_first_poll);
      reporter.block_until_it_has_seen_every_stall();
      std::vector<Stall> stalls;
      block_on(reported.recv_many(stalls, SIZE_MAX));

      const Dump dump = runtime.dump();
      REQUIRE(dump.groups.size() == 2);
      for (const TaskGroup& running : dump.groups) {
        const std::uint64_t id = running.tasks.at(0).id;
        // On a busy machine, the poll before the stuck poll may be reported too.
        CHECK(std::ranges::count(stalls, id, &Stall::task_id) <= (in_first_poll ? 1 : 2));
        const auto latest = std::ranges::find(stalls.rbegin(), stalls.rend(), id, &Stall::task_id);
        REQUIRE((latest != stalls.rend()));
        CHECK(latest->worker == running.worker);
        CHECK(latest->task_name == name);
        CHECK(latest->spawned_at.line() == running.spawned_at.line());
        CHECK((latest->stuck_for >= 2ms));
        CHECK(has_text(to_string(*latest), awkward_name_quoted) == !name.empty());
      }
    }
  }
}

TEST_CASE("stall reports are rate-limited, their exceptions are handled, and an idle runtime stays idle") {
  const auto reports_of_three_stalls = [](Duration gap) {
    Unhandled unhandled;
    Reporter reporter;
    const auto on_stall = [&](const Stall&) {
      reporter.note_this_thread();
      throw std::runtime_error("reported");
    };
    Runtime runtime({.workers = 3,
                     .thread_name = "stalling",
                     .on_unhandled_exception = unhandled.handler(),
                     .on_stall = on_stall,
                     .stall_threshold = 1ms,
                     .stall_report_gap = gap});
    {
      Jam jam;
      for (int i = 0; i < 3; ++i) jam.add(runtime);
      reporter.block_until_it_has_seen_every_stall();
    }
    CHECK(block_until_threads_rest("stalling") == 5);
    return unhandled.messages();
  };
  // The first check shows that the reporter has had the chance to make all three reports.
  CHECK(reports_of_three_stalls(0s) == Strings(3, "on_stall: reported"));
  CHECK(reports_of_three_stalls(1h) == Strings(1, "on_stall: reported"));
  CHECK_THROWS_WITH(Runtime({.stall_threshold = 0s}), doctest::Contains("stall_threshold"));
}

TEST_CASE("a stall report that was held back comes after the gap") {
  auto [reports, reported] = unbounded_channel<std::string>();
  const auto on_stall = [sender = reports](const Stall& stall) { sender.try_send(stall.task_name).value(); };
  Runtime runtime({.workers = 3, .on_stall = on_stall, .stall_threshold = 1ms, .stall_report_gap = 100ms});
  Jam jam;
  const Strings stuck{"a", "b", "c"};
  for (const std::string& name : stuck) jam.add(runtime, name);
  Strings names;
  while (names.size() < stuck.size()) names.push_back(block_on(reported.recv()).value());
  CHECK(std::ranges::is_permutation(names, stuck));
}

TEST_CASE("a stall handler that blocks holds up no task") {
  std::atomic<bool> is_handling = false;
  std::atomic<bool> may_return = false;
  const auto slow_handler = [&](const Stall&) {
    is_handling = true;
    eventually([&] { return may_return.load(); });
  };
  Runtime runtime({.workers = 2, .on_stall = slow_handler, .stall_threshold = 1ms});
  const Gate gate;
  auto woken = runtime.spawn(gate.wait());
  gate.block_until_polled();
  runtime.block_on(fiber([&] {
    eventually([&] { return is_handling.load(); });
    gate.open();
    eventually([&] { return woken.is_finished(); });
  }));
  CHECK(woken.is_finished());
  may_return = true;
}

TEST_CASE("the text of a stall names the future whose drain the task waits for") {
  Stall stall{
      .task_id = 7, .task_name = {}, .spawned_at = std::source_location::current(), .worker = 1, .stuck_for = 100ms};
  CHECK(to_string(stall).ends_with(", has kept worker 1 for 100 ms"));
  stall.undrained = "scope";
  CHECK(to_string(stall).ends_with(", has waited 100 ms for the drain of a future that it destroyed: scope"));
}

}  // namespace rouse::test
