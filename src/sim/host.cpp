#include "sim/host.hpp"

#include <csignal>
#include <system_error>
#include <utility>

#include <rouse/time/sleep.hpp>

#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// A program that has failed is started again after this long, as by systemd.
constexpr std::chrono::milliseconds restart_delay{100};

}  // namespace

SimHost::SimHost(Simulation& own_simulation, HostIndex own_index, std::string own_name, const HostOptions& own_options)
    : simulation(own_simulation),
      index(own_index),
      name(std::move(own_name)),
      options(own_options),
      disk(*this, options.disk, RandomGenerator(RandomGenerator(~simulation.seed).bits() + index)) {
  simulation.events.add_clock(index);
  set_clock(simulation.events.now() + options.clock_offset, options.clock_drift);
  processes.emplace_back(*this, simulation.exception_handler);
}

Clock::time_point SimHost::now() const noexcept {
  return simulation.events.clock(index).reading_at(simulation.events.now());
}

double SimHost::clock_drift() const noexcept { return simulation.events.clock(index).drift(); }

void SimHost::set_clock(Clock::time_point reading, double drift) noexcept {
  simulation.events.set_clock(index, reading, drift);
}

void SimHost::record(std::string_view what) const noexcept { simulation.recorder.fault(*this, what); }

void SimHost::start(std::function<Task<>()> program, std::source_location place) {
  program_ = std::move(program);
  added_at_ = place;
  spawn_program(Duration::zero());
}

void SimHost::restart() { start_next_process(Duration::zero()); }

void SimHost::start_next_process(Duration delay) {
  if (simulation.is_shutting_down()) return;
  processes.emplace_back(*this, simulation.exception_handler);
  has_power = true;
  try {
    spawn_program(delay);
  } catch (...) {
    simulation.stop(process());
    throw;
  }
}

void SimHost::spawn_program(Duration delay) {
  if (simulation.is_shutting_down()) return simulation.stop(process());
  Admission(process()).spawn(run_program(delay), {.name = name}, added_at_);
}

// The program's captures may be shared by its runs, so two runs never overlap.
Task<> SimHost::run_program(Duration delay) {
  SimProcess& own = SimProcess::current();
  if (!is_drained()) co_await changed.wait_until(std::bind_front(&SimHost::is_drained, this));
  if (delay > Duration::zero()) co_await sleep(delay);
  record("starts");
  bool restarts = false;
  try {
    co_await program_();
    if (!own.is_cancelling()) record("exits");
  } catch (const std::system_error& error) {
    if (!own.is_cancelling()) record(std::string("fails: ") + error.what());
    restarts = options.restart_on_failure;
    if (!restarts) own.report({.exception = std::current_exception(), .task_name = name, .spawned_at = added_at_});
  } catch (...) {
    if (!own.is_cancelling()) record("fails with an exception");
    own.report({.exception = std::current_exception(), .task_name = name, .spawned_at = added_at_});
  }
  if (own.is_cancelling()) co_return;
  simulation.stop(own);
  if (restarts) start_next_process(restart_delay);
}

void SimHost::pause() noexcept {
  if (!is_running() || std::exchange(process().is_paused, true)) return;
  record("is paused");
}

void SimHost::resume() noexcept {
  if (!process().is_paused) return;
  record("resumes");
  simulation.resume(process());
}

void SimHost::signal(int number) {
  if (!is_running()) return;
  const std::string signal = "signal " + std::to_string(number);
  if (number == SIGCONT) resume();
  if (process().deliver(number)) return record("gets " + signal);
  if (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH) return;
  if (is_test()) throw UsageError("the test does not watch " + signal + ", which would kill or stop it");
  if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) return pause();
  kill("is killed by " + signal);
}

void SimHost::kill(std::string_view why) noexcept {
  if (!is_running()) return;
  record(why);
  process().mark_dead();
  simulation.network.close_sockets(process());
  simulation.stop(process());
}

// An earlier process may still be draining, with sockets and files that work.
void SimHost::crash() noexcept {
  if (!std::exchange(has_power, false)) return;
  if (!is_removed) record("crashes");
  for (SimProcess& each : processes) each.mark_dead();
  simulation.network.lose_power(*this);
  if (!is_removed) disk.lose_power();
  simulation.stop(process());
}

}  // namespace rouse::detail
