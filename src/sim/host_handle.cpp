// The public `Host`, which checks each call and passes it on to a `SimHost`.
#include <csignal>
#include <stdexcept>

#include <rouse/sim/host.hpp>

#include "sim/options.hpp"
#include "sim/record/report.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace {

using detail::SimHost;

SimHost& other_than_test(SimHost& host, const char* done) {
  if (host.is_test()) throw UsageError(std::string("the test's own host cannot be ") + done + ": add one to a Cluster");
  return host;
}

Task<> crash_and_drain(Host handle) {
  SimHost& host = other_than_test(handle.state(), "crashed");
  host.crash();
  co_await host.changed.wait_until([&] { return host.is_drained(); });
}

Task<> until_stopped(Host handle) {
  SimHost& host = other_than_test(handle.state(), "waited for");
  co_await host.changed.wait_until([&] { return !host.is_running() && host.is_drained(); });
}

}  // namespace

const SimHost& Host::known() const {
  if (!state_) throw UsageError("this Host is empty: it was moved from, or did not come from Cluster::add()");
  return *state_;
}

SimHost& Host::state() const {
  if (!known().simulation.is_current()) throw UsageError("the host " + name() + " was used outside its simulation");
  if (state_->is_removed) throw UsageError("the host " + name() + " was used after its Cluster was destroyed");
  return *state_;
}

const std::string& Host::name() const { return known().name; }

SocketAddress Host::address() const { return detail::address_of(known(), false); }

SocketAddress Host::ipv6_address() const { return detail::address_of(known(), true); }

bool Host::is_running() const { return state().is_running(); }

bool Host::is_paused() const { return state().process().is_paused; }

void Host::pause() const { other_than_test(state(), "paused").pause(); }

void Host::resume() const { state().resume(); }

Task<> Host::crash() const { return crash_and_drain(*this); }

void Host::restart() const {
  SimHost& host = other_than_test(state(), "restarted");
  if (host.is_running()) throw UsageError("the host " + name() + " is running: await crash() before restart()");
  host.restart();
}

Task<> Host::stopped() const { return until_stopped(*this); }

void Host::signal(int number) const {
  if (number <= 0 || number >= NSIG) throw std::invalid_argument("there is no signal " + std::to_string(number));
  state().signal(number);
}

void Host::set_clock_drift(double drift) const {
  detail::check_drift(drift);
  SimHost& host = state();
  host.record("has a clock that drifts by " + std::to_string(std::llround(drift * 1e6)) + " ppm");
  host.set_clock(host.now(), drift);
}

void Host::advance_clock(Duration length) const {
  SimHost& host = state();
  host.record("has a clock that jumps by " + detail::seconds_text(length.get()));
  host.set_clock(length.after(host.now()), host.clock_drift());
}

void Host::set_disk(const DiskOptions& options) const {
  detail::check_chance("errors", options.errors);
  SimHost& host = state();
  host.record("has a disk with " + detail::options_text(options));
  host.disk.options = options;
}

Spawner Host::spawner() const { return Spawner(state().process().lease()); }

Host current_host() {
  if (detail::simulated_system() == nullptr) throw UsageError("rouse::current_host() was called outside a simulation");
  SimHost& host = detail::SimProcess::current().host;
  return Host(host.simulation.share(host));
}

}  // namespace rouse
