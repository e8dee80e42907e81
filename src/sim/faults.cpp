// Each kind of fault is a loop that waits, injects one fault, and holds it for a while. A destructor ends the fault, so
// cancelling the loops heals the cluster.
#include <rouse/sim/faults.hpp>

#include <algorithm>
#include <csignal>
#include <set>
#include <stdexcept>
#include <string_view>

#include <rouse/flow/scope.hpp>
#include <rouse/sim/cluster.hpp>
#include <rouse/time/sleep.hpp>

#include "sim/options.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace detail {
namespace {

/// A fault lasts `FaultOptions::longest`, or up to this many times half as long. Short faults find races with one
/// message, and long ones outlast timeouts.
constexpr std::uint64_t halvings_of_a_fault = 10;
/// The seed picks each kind's longest gap between faults: from four times `longest`, down to an eighth of it.
constexpr std::uint64_t halvings_of_a_gap = 6;
constexpr double worst_drift = 0.1;

/// Calls `undo` when it is destroyed.
template <class Undo>
class UndoFault {
 public:
  explicit UndoFault(Undo undo) noexcept : undo_(std::move(undo)) {}
  UndoFault(const UndoFault&) = delete;
  UndoFault& operator=(const UndoFault&) = delete;
  ~UndoFault() {
    try {
      undo_();
    } catch (const std::bad_alloc&) {
      Simulation::fail_for_memory();
    }
  }

 private:
  Undo undo_;
};

class FaultInjector {
 public:
  FaultInjector(Cluster& cluster, Simulation& simulation, const FaultOptions& options)
      : cluster_(cluster), simulation_(simulation), options_(options), random_(simulation.random.bits()) {}

  Task<> run(Scope& loops, Duration length) {
    const bool has_links = cluster_.hosts().size() > 1;
    // A seed with few kinds goes deep into each, which finds other bugs than one with all of them.
    start_on_each_host(loops, options_.crashes, &FaultInjector::crash);
    start_on_each_host(loops, options_.pauses, &FaultInjector::pause);
    start_on_each_host(loops, options_.disks, &FaultInjector::spoil_disk);
    start_on_each_host(loops, options_.clocks, &FaultInjector::spoil_clock);
    start_on_each_host(loops, options_.links && has_links, &FaultInjector::spoil_link);
    start_on_each_host(loops, options_.resets && has_links, &FaultInjector::reset_connections);
    if (options_.partitions && has_links && is_picked()) loops.spawn(repeat(&FaultInjector::partition, {}, pick_gap()));
    co_await sleep(length);
    loops.cancel();
  }

 private:
  using Fault = Task<> (FaultInjector::*)(Host);

  bool is_picked() noexcept { return !random_.one_in(3); }
  Duration pick_gap() noexcept { return options_.longest * 4 / (1 << random_.below(halvings_of_a_gap)); }
  Duration pick_length() noexcept {
    const Duration longest = options_.longest / (random_.one_in(2) ? 1 : 1 << random_.below(halvings_of_a_fault));
    return random_.up_to(longest);
  }
  double pick_chance() noexcept { return random_.one_in(2) ? 0 : 1.0 / static_cast<double>(2 << random_.below(5)); }
  const Host& pick_other(const Host& host) noexcept {
    const std::vector<Host>& hosts = cluster_.hosts();
    const Host& other = hosts[random_.below(hosts.size() - 1)];
    return other == host ? hosts.back() : other;
  }

  void start_on_each_host(Scope& loops, bool is_allowed, Fault fault) {
    if (!is_allowed || !is_picked()) return;
    const Duration gap = pick_gap() * cluster_.hosts().size();
    for (const Host& host : cluster_.hosts()) {
      if (!host.state().options.spared) loops.spawn(repeat(fault, host, gap));
    }
  }

  Task<> repeat(Fault fault, Host host, Duration longest_gap) {
    for (;;) {
      co_await sleep(random_.up_to(longest_gap) + std::chrono::microseconds(1));
      co_await (this->*fault)(host);
    }
  }

  bool may_take_down(const Host& host) const {
    const auto is_down = [](const Host& each) { return !each.is_running() || each.is_paused(); };
    return !is_down(host) && std::cmp_less(std::ranges::count_if(cluster_.hosts(), is_down), options_.most_down);
  }

  Task<> crash(Host host) {
    if (!may_take_down(host)) co_return;
    const UndoFault restart([&] {
      if (!host.is_running()) host.restart();
    });
    random_.one_in(4) ? host.signal(SIGKILL) : host.state().crash();
    co_await sleep(pick_length());
  }

  Task<> pause(Host host) {
    if (!may_take_down(host)) co_return;
    const UndoFault resume([&] { host.resume(); });
    host.pause();
    co_await sleep(pick_length());
  }

  Task<> spoil_disk(Host host) {
    SimHost& state = host.state();
    DiskOptions spoiled = state.disk.options;
    const UndoFault mend([&, before = spoiled] {
      state.disk.options = before;
      state.record("has its disk back to normal");
    });
    if (const std::uint64_t kind = random_.below(4); kind == 0) {
      state.record("has a full disk");
      spoiled.capacity = std::min(spoiled.capacity, state.disk.used());
    } else if (kind == 1) {
      state.record("has a disk that gives errors");
      spoiled.errors = std::max(spoiled.errors, 0.25);
    } else {
      state.record("has a slow disk");
      spoiled.longest_delay += pick_length() / 8;
    }
    state.disk.options = spoiled;
    co_await sleep(pick_length());
  }

  Task<> spoil_clock(Host host) {
    if (random_.one_in(2)) co_return host.advance_clock(pick_length());
    const UndoFault mend([&, before = host.state().clock_drift()] { host.set_clock_drift(before); });
    host.set_clock_drift(worst_drift * (static_cast<double>(random_.below(201)) / 100 - 1));
    co_await sleep(pick_length());
  }

  Task<> spoil_link(Host host) {
    const Host other = pick_other(host);
    const std::pair<HostIndex, HostIndex> link = std::minmax(host.state().index, other.state().index);
    if (!spoiled_links_.insert(link).second) co_return;
    LinkOptions spoiled = simulation_.network.link(host.state(), other.state());
    const UndoFault mend([&, before = spoiled] {
      spoiled_links_.erase(link);
      cluster_.set_link(host, other, before);
    });
    spoiled.jitter += pick_length() / 8;
    for (double* chance : {&spoiled.loss, &spoiled.duplication, &spoiled.reordering})
      *chance = std::max(*chance, pick_chance());
    cluster_.set_link(host, other, spoiled);
    co_await sleep(pick_length());
  }

  Task<> reset_connections(Host host) { co_return cluster_.reset_connections(host, pick_other(host)); }

  Task<> partition(Host) {
    const UndoFault heal([&] { cluster_.heal(); });
    const std::vector<Host> hosts = cluster_.hosts();
    std::vector<Host> one_side;
    std::vector<Host> other_side;
    const bool is_one_host = random_.one_in(2);
    const Host& chosen = hosts[random_.below(hosts.size())];
    for (const Host& host : hosts)
      (host == chosen || (!is_one_host && random_.one_in(2)) ? one_side : other_side).push_back(host);
    if (random_.one_in(2)) std::swap(one_side, other_side);
    const bool is_one_way = random_.one_in(4);
    const bool has_bridges = random_.one_in(4);
    for (const Host& a : one_side) {
      for (const Host& b : other_side) {
        if (has_bridges && random_.one_in(3)) continue;
        is_one_way ? cluster_.partition_one_way(a, b) : cluster_.partition(a, b);
      }
    }
    co_await sleep(pick_length());
  }

  Cluster& cluster_;
  Simulation& simulation_;
  const FaultOptions options_;
  RandomGenerator random_;
  std::set<std::pair<HostIndex, HostIndex>> spoiled_links_;
};

Task<> inject_for(Cluster& cluster, Simulation& simulation, Duration length, FaultOptions options) {
  if (!SimProcess::current().host.is_test())
    throw UsageError("inject_faults() was awaited on a host that it might crash: await it in the test");
  if (std::exchange(simulation.injects_faults, true)) throw UsageError("inject_faults() is under way already");
  const UndoFault end([&] { simulation.injects_faults = false; });
  FaultInjector injector(cluster, simulation, options);
  const auto body = [&](Scope& loops) { return injector.run(loops, length); };
  co_await scope(body);
}

/// The same under every compiler, and wherever the program was built.
std::uint64_t hash_of_place(std::string_view file, std::uint64_t line) noexcept {
  for (const char letter : file) line = RandomGenerator(line + static_cast<unsigned char>(letter)).bits();
  return line;
}

}  // namespace
}  // namespace detail

Task<> Cluster::inject_faults(Duration length, const FaultOptions& options) {
  if (options.longest == Duration::zero()) throw std::invalid_argument("longest is 0, so no fault could last");
  return detail::inject_for(*this, simulation(), length, options);
}

bool buggify(double chance, std::source_location place) {
  detail::Simulation* simulation = detail::thread_context().services.simulation;
  if (simulation == nullptr) return false;
  detail::check_chance("buggify's argument", chance);
  std::string_view file = place.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  const bool is_on = detail::RandomGenerator(simulation->seed ^ detail::hash_of_place(file, place.line())).one_in(2);
  if (!is_on || !simulation->random.chance(chance)) return false;
  detail::SimProcess::current().host.record("takes the rare branch at " + std::string(file) + ':' +
                                            std::to_string(place.line()));
  return true;
}

}  // namespace rouse
