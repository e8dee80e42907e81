// Runtimes, reports, simulations and the first use of a process, with each allocation and thread start failing in turn.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>

#include "failures/faults.hpp"
#include "support/child_process.hpp"
#include "support/loopback.hpp"

namespace rouse::test {
namespace {

TEST_CASE("faults while a runtime is made, used and destroyed") {
  for_each_fault([](FaultPlan plan) {
    Witness witness;
    std::atomic<int> running = 0;
    const bool met_fault = call_with_faults(plan, [&] {
      Runtime runtime({.workers = 2,
                       .on_thread_start = [&](std::size_t) { ++running, setpriority(PRIO_PROCESS, 0, 19); },
                       .on_thread_stop = [&](std::size_t) { --running; },
                       .on_unhandled_exception = [](const UnhandledException&) {},
                       .histograms = true,
                       .on_stall = [](const Stall&) {}});
      runtime.spawner().spawn(witness.endless_job());
      return runtime.block_on(spawn_blocking(available_cpus)) > 0 && runtime.block_on(witness.job(1)) == 1;
    });
    CHECK(witness.borrowed.alive() == 0);
    CHECK(running == 0);
    return met_fault;
  });
}

TEST_CASE("faults while a local runtime is made, used and destroyed") {
  for_each_fault([](FaultPlan plan) {
    Witness witness;
    const bool met_fault = call_with_faults(plan, [&] {
      LocalRuntime local({.on_unhandled_exception = [](const UnhandledException&) {}, .on_stall = [](const Stall&) {}});
      local.spawner().spawn(witness.endless_job());
      local.run_ready();
      return local.block_on(witness.job(1)) == 1;
    });
    CHECK(witness.borrowed.alive() == 0);
    return met_fault;
  });
}

TEST_CASE("faults in metrics, dumps and traces, whose text is never truncated") {
  Witness witness;
  Runtime runtime({.workers = 2, .histograms = true});
  runtime.spawn(join(sleep(1h), sleep(1h)), {.name = "a name that is too long for a short string"});
  runtime.start_tracing();
  runtime.block_on(witness.job(1));
  const Trace trace = runtime.stop_tracing();
  const Dump dump = runtime.dump();
  const Metrics metrics = runtime.metrics();
  const Stall stall{.task_name = "stuck", .spawned_at = std::source_location::current()};
  const auto texts = [&] {
    return to_json(trace) + to_json(dump) + to_string(dump) + to_prometheus(metrics) + to_string(stall);
  };
  const std::string expected = texts();
  for_each_fault([&](FaultPlan plan) { return call_with_faults(plan, [&] { return texts() == expected; }); });

  for_each_fault([&](FaultPlan plan) {
    const bool met_fault = call_with_faults(plan, [&] {
      runtime.start_tracing();
      return runtime.dump().tasks == 1 && runtime.metrics().tasks_alive == 1 && runtime.stop_tracing().workers == 2;
    });
    CHECK(runtime.block_on(witness.job(1)) == 1);
    return met_fault;
  });
}

Task<bool> simulated_echo(Witness& witness) {
  Connection ends = co_await connect_pair();
  const std::string text = numbered_text(100);
  (co_await ends.client.write_all(text)).value();
  ends.client.close();
  const auto [received, number] = co_await join(read_to_end(ends.server), witness.job(1));
  const int from_call = co_await spawn_blocking([] { return 1; });
  co_return received == text&& number == from_call;
}

TEST_CASE("faults in a simulation, which drains its tasks unless allocations keep failing") {
  for_each_fault([](FaultPlan plan) {
    static Witness for_tasks_left_behind;
    Witness own;
    Witness& witness = plan.lasts ? for_tasks_left_behind : own;
    const SimOptions options{.on_unhandled_exception = [](const UnhandledException&) {}};
    const bool met_fault = call_with_faults(plan, [&] { return simulate(1, simulated_echo(witness), options); });
    CHECK(own.borrowed.alive() == 0);
    CHECK(explore([&] { return simulated_echo(own); }, {.seeds = 1}).runs == 1);
    return met_fault;
  });
}

TEST_CASE("a simulation that is stuck in a destructor's drain says so even without memory") {
  const ChildResult child = run_in_child([] {
    simulate(7, []() -> Task<> {
      const auto starve = [] {
        Event never;
        wait(sleep(2s));
        call_with_faults({}, [&] {
          wait(never.wait());
          return true;
        });
      };
      auto endless = shield(fiber(starve));
      co_await select(borrow(endless), sleep(1s));
    });
  });
  CHECK(child.aborted_with("the simulation with seed 7 is stuck while a task waits in place"));
}

/// Makes `use` the first use of the library in a new process, once for each fault. Call this function only in a process
/// that has no other thread.
void check_first_use(bool (*use)()) {
  constexpr int met_no_fault = 100;
  for_each_fault([&](FaultPlan plan) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(seconds_before_a_hang / 4);
      const bool met_fault = call_with_faults(plan, use);
      CHECK(use());
      std::_Exit(met_fault ? EXIT_SUCCESS : met_no_fault);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child);
    CHECK((status == 0 || (WIFEXITED(status) && WEXITSTATUS(status) == met_no_fault)));
    return status == 0;
  });
}

TEST_CASE("faults at the first use of timers, signals, the blocking pool and error codes") {
  const ChildResult child = run_in_child([] {
    check_first_use([] {
      const auto waiting = [] { wait(Event().wait()); };
      return block_on(timeout(1us, fiber(waiting))).error() == Errc::elapsed && resolver_category().name() != nullptr;
    });
    check_first_use([] { return block_on(spawn_blocking([] { return random(1) == 0; })); });
    check_first_use([] {
      const Signals signals = *Signals::watch({SIGUSR1, SIGUSR2});
      return raise(SIGUSR2) == 0 && block_on(signals.next()) == SIGUSR2;
    });
  });
  CHECK_MESSAGE(child.succeeded(), child.output);
}

}  // namespace
}  // namespace rouse::test
