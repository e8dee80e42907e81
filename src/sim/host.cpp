#include "sim/host.hpp"

#include <csignal>
#include <memory>
#include <ranges>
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
  add_process();
}

void SimHost::add_process() {
  // The pointer is weak because a task's handle may keep the handler for longer than the simulation.
  const std::weak_ptr<SimHost> self = is_test() ? nullptr : simulation.share(*this);
  processes.emplace_back(*this, [self, handler = simulation.exception_handler](const UnhandledException& unhandled) {
    if (const std::shared_ptr<SimHost> host = self.lock(); host && host->simulation.is_current())
      host->simulation.recorder.failure(*host, unhandled.exception);
    handler(unhandled);
  });
  ++processes_since_crash_;
  has_fatal_signal_ = false;
}

Clock::time_point SimHost::now() const noexcept {
  return simulation.events.clock(index).reading_at(simulation.events.now());
}

double SimHost::clock_drift() const noexcept { return simulation.events.clock(index).drift(); }

void SimHost::set_clock(Clock::time_point reading, double drift) noexcept {
  simulation.events.set_clock(index, reading, drift);
}

void SimHost::record(std::string_view what) const noexcept { simulation.recorder.fault(*this, what); }

void SimHost::note_output() const noexcept {
  if (simulation.on_output) simulation.on_output(*this);
}

void SimHost::record_down(std::string_view why) const noexcept {
  simulation.recorder.end_span(*this, Recorder::paused);
  simulation.recorder.begin_span(*this, Recorder::down, why);
}

void SimHost::start(std::function<Task<>()> program, std::source_location place) {
  program_ = std::move(program);
  added_at_ = place;
  spawn_program(Duration::zero());
}

void SimHost::restart() { start_next_process(Duration::zero()); }

void SimHost::start_next_process(Duration delay) {
  if (simulation.is_shutting_down()) return;
  add_process();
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
  simulation.recorder.end_span(*this, Recorder::down);
  record("starts");
  bool restarts = false;
  try {
    co_await program_();
    if (!own.is_cancelling()) record("exits");
  } catch (const std::system_error& error) {
    restarts = options.restart_on_failure;
    if (restarts && !own.is_cancelling()) record_down("exits with an error: " + error.code().message());
    if (!restarts) own.report({.exception = std::current_exception(), .task_name = name, .spawned_at = added_at_});
  } catch (...) {
    own.report({.exception = std::current_exception(), .task_name = name, .spawned_at = added_at_});
  }
  if (own.is_cancelling()) co_return;
  simulation.stop(own);
  if (restarts) start_next_process(restart_delay);
}

void SimHost::pause() noexcept {
  if (!is_running() || std::exchange(process().is_paused, true)) return;
  simulation.recorder.begin_span(*this, Recorder::paused, "is paused");
}

void SimHost::resume() noexcept {
  if (!process().is_paused) return;
  simulation.recorder.end_span(*this, Recorder::paused);
  record("resumes");
  simulation.resume(process());
  if (has_fatal_signal_) kill("is killed by the signal that came during its pause");
}

void SimHost::signal(int number) {
  if (number == SIGCONT) resume();
  if (!is_running()) return;
  const std::string signal = "signal " + std::to_string(number);
  if (process().deliver(number)) return record("gets " + signal);
  if (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH) return;
  if (is_test()) throw UsageError("the test does not watch " + signal + ", which would kill or stop it");
  if (number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU) return pause();
  // On Linux, only SIGKILL ends a stopped process. Other signals stay pending.
  if (number == SIGKILL || !process().is_paused) return kill("is killed by " + signal);
  record("gets " + signal);
  has_fatal_signal_ = true;
}

void SimHost::kill(std::string_view why) noexcept {
  if (!is_running()) return;
  record_down(why);
  process().mark_dead();
  process().close_descriptors();
  simulation.stop(process());
}

// An earlier process may still be draining, with sockets and files that work.
void SimHost::crash() noexcept {
  if (!std::exchange(has_power, false)) return;
  record_down("crashes");
  const std::size_t latest = std::exchange(processes_since_crash_, 0);
  for (SimProcess& each : processes | std::views::reverse | std::views::take(latest)) each.mark_dead();
  simulation.network.lose_power(*this);
  if (!is_removed) disk.lose_power();
  simulation.stop(process());
}

}  // namespace rouse::detail
