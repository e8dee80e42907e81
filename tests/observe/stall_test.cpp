#include "observe/observed.hpp"
#include "support/resting.hpp"

namespace rouse::test {

TEST_CASE("a stall is reported once, with its task and worker, while it is still stuck") {
  for (const std::string_view name : {std::string_view(), awkward_name}) {
    for (const bool in_first_poll : {true, false}) {
      auto [reports, reported] = unbounded_channel<Stall>();
      Runtime runtime({.workers = in_first_poll ? 1U : 2U,
                       .on_stall = [sender = reports](const Stall& stall) mutable { sender.try_send(stall).value(); },
                       .stall_threshold = 2ms,
                       .stall_report_gap = 0s});
      Jam jam;
      jam.add(runtime, name, in_first_poll);
      // On a busy machine, an earlier poll of that task may be reported too.
      std::this_thread::sleep_for(20ms);
      const Stall stall = block_on(reported.recv()).value();
      const TaskGroup running = runtime.dump().groups.at(0);
      CHECK(stall.task_id == running.tasks.at(0).id);
      CHECK(stall.task_name == name);
      CHECK(stall.spawned_at.line() == running.spawned_at.line());
      CHECK((stall.stuck_for >= 2ms));
      CHECK(has_text(to_string(stall), awkward_name_quoted) == !name.empty());
      if (in_first_poll) CHECK((stall.worker == running.worker && !reported.try_recv()));
    }
  }
}

TEST_CASE("stall reports are rate-limited, their exceptions are handled, and an idle runtime stays idle") {
  Unhandled unhandled;
  Runtime runtime({.workers = 3,
                   .thread_name = "stalling",
                   .on_unhandled_exception = unhandled.handler(),
                   .on_stall = [](const Stall&) { throw std::runtime_error("reported"); },
                   .stall_threshold = 1ms,
                   .stall_report_gap = 1h});
  {
    Jam jam;
    for (int i = 0; i < 3; ++i) jam.add(runtime);
    eventually([&] { return !unhandled.messages().empty(); });
    std::this_thread::sleep_for(20ms);
  }
  CHECK(block_until_threads_rest("stalling") == 5);
  CHECK(unhandled.messages() == Strings{"on_stall: reported"});
  CHECK_THROWS_WITH(Runtime({.stall_threshold = 0s}), doctest::Contains("stall_threshold"));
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

}  // namespace rouse::test
