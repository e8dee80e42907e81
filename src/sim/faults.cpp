// The injector strikes again and again. A strike picks a victim, and spawns a task for each fault that it injects, on
// the victim and on other hosts. The task holds its fault for a while, and a destructor ends the fault, so cancelling
// the tasks heals the cluster.
//
// A strike at a random time mostly finds the hosts idle. So in most seeds the victim is the first host to make a number
// of outputs, which are messages and writes to disk. That is the busiest host, such as a new leader, and it is in the
// middle of an exchange, or between a write and its sync.
//
// The seed picks the kinds of faults, their lengths and that number, and keeps them for the whole run. This is swarm
// testing: a bug that needs the same rare event three times in a row is found by a seed in which the event is common.
#include <rouse/sim/faults.hpp>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <set>
#include <stdexcept>

#include <rouse/flow/scope.hpp>
#include <rouse/sim/cluster.hpp>
#include <rouse/sync/notify.hpp>
#include <rouse/time/sleep.hpp>
#include <rouse/time/timeout.hpp>

#include "sim/simulation.hpp"

namespace rouse {
namespace detail {
namespace {

/// A brief fault lasts half as long as others, or a quarter, and so on, up to this many times. Brief faults find races
/// with one message, and long ones outlast timeouts.
constexpr std::uint64_t halvings_of_a_fault = 8;
/// Where time alone decides, the longest gap between strikes is from four times `longest`, down to an eighth of it.
constexpr std::uint64_t halvings_of_a_gap = 6;
/// A victim makes about this many outputs, or twice as many, and so on. Low numbers are likelier.
constexpr std::uint64_t fewest_outputs = 8;
constexpr std::uint64_t doublings_of_outputs = 5;
/// A crash at once may keep the victim's last message from leaving. So some strikes wait for up to this long.
constexpr std::chrono::milliseconds longest_lag{2};
/// A fault may cause outputs. The pause of this share of `longest` after a strike keeps that from becoming a storm.
constexpr int rests_in_longest = 16;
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

  Task<> run(Scope& tasks, Duration length) {
    for (const Host& host : cluster_.hosts()) {
      if (!host.state().options.spared) targets_.push_back(host);
    }
    pick_kinds();
    if (!targets_.empty()) tasks.spawn(strike_repeatedly(tasks));
    co_await sleep(length);
    tasks.cancel();
  }

  void note_output(const SimHost& host) noexcept {
    const auto left = outputs_left_.find(host.index);
    if (victim_ != nullptr || left == outputs_left_.end() || --left->second > 0) return;
    victim_ = &host;
    has_victim_.notify_all();
  }

 private:
  using Fault = Task<> (FaultInjector::*)(Host, Duration);

  /// How this seed uses one kind of fault. The chances are for each strike.
  struct Kind {
    Fault fault;
    Duration longest;
    double chance = 1;
    double chance_for_victim = 1;
    double chance_for_each_other = 0;
  };

  // Crashes and partitions find the most bugs. A crash does its harm at once, so a brief one leaves time for more.
  void pick_kinds() {
    struct Candidate {
      bool is_allowed;
      Fault fault;
      double chance_of_use = 0.3;
      double chance_of_brevity = 0.25;
    };
    const bool has_links = cluster_.hosts().size() > 1;
    const std::array<Candidate, 7> candidates{{{options_.crashes, &FaultInjector::crash, 0.65, 0.85},
                                               {options_.partitions && has_links, &FaultInjector::partition, 0.75},
                                               {options_.pauses, &FaultInjector::pause},
                                               {options_.disks, &FaultInjector::spoil_disk},
                                               {options_.clocks, &FaultInjector::spoil_clock},
                                               {options_.links && has_links, &FaultInjector::spoil_link},
                                               {options_.resets && has_links, &FaultInjector::reset_connections}}};
    while (kinds_.empty() && std::ranges::any_of(candidates, &Candidate::is_allowed)) {
      for (const Candidate& candidate : candidates) {
        if (!candidate.is_allowed || !random_.chance(candidate.chance_of_use)) continue;
        Kind kind{candidate.fault, maybe_shorten(options_.longest, candidate.chance_of_brevity)};
        if (random_.one_in(3)) kind.chance = 1.0 / 3;
        // One partition concerns all hosts already.
        if (kind.fault != &FaultInjector::partition) kind.chance_for_each_other = pick_none_half_or_all();
        if (kind.chance_for_each_other > 0 && random_.one_in(2)) kind.chance_for_victim = pick_none_half_or_all();
        if (targets_.size() == 1) kind.chance_for_victim = 1;
        kinds_.push_back(kind);
      }
    }
  }

  Task<> strike_repeatedly(Scope tasks) {
    const bool counts_outputs = !random_.one_in(8);
    const std::uint64_t usual_outputs = fewest_outputs << random_.below(1 + random_.below(doublings_of_outputs));
    const Duration longest_gap = options_.longest * 4 / (counts_outputs ? 1 : 1 << random_.below(halvings_of_a_gap));
    for (;;) {
      victim_ = nullptr;
      if (counts_outputs) {
        const std::uint64_t outputs = usual_outputs / 2 + random_.below(usual_outputs);
        for (const Host& host : targets_) outputs_left_[host.state().index] = outputs;
      }
      const Duration gap = random_.up_to(longest_gap);
      static_cast<void>(co_await timeout(gap, has_victim_.wait_until([&] { return victim_ != nullptr; })));
      if (victim_ == nullptr) victim_ = &targets_[random_.below(targets_.size())].state();
      if (random_.one_in(4)) co_await sleep(random_.up_to(longest_lag));
      strike(tasks);
      co_await sleep(options_.longest / rests_in_longest);
    }
  }

  void strike(const Scope& tasks) {
    for (const Kind& kind : kinds_) {
      if (!random_.chance(kind.chance)) continue;
      for (const Host& host : targets_) {
        if (random_.chance(&host.state() == victim_ ? kind.chance_for_victim : kind.chance_for_each_other))
          tasks.spawn((this->*kind.fault)(host, pick_length(kind.longest)));
      }
    }
  }

  Duration maybe_shorten(Duration length, double chance) noexcept {
    return random_.chance(chance) ? length / (2 << random_.below(halvings_of_a_fault)) : length;
  }
  Duration pick_length(Duration longest) noexcept { return random_.up_to(maybe_shorten(longest, 0.25)); }
  double pick_none_half_or_all() noexcept { return static_cast<double>(random_.below(3)) / 2; }
  double pick_chance() noexcept { return random_.one_in(2) ? 0 : 1.0 / static_cast<double>(2 << random_.below(5)); }
  const Host& pick_other(const Host& host) noexcept {
    const std::vector<Host>& hosts = cluster_.hosts();
    const Host& other = hosts[random_.below(hosts.size() - 1)];
    return other == host ? hosts.back() : other;
  }

  bool may_take_down(const Host& host) const {
    const auto is_down = [](const Host& each) { return !each.is_running() || each.is_paused(); };
    return !is_down(host) && std::cmp_less(std::ranges::count_if(cluster_.hosts(), is_down), options_.most_down);
  }

  Task<> crash(Host host, Duration length) {
    if (!may_take_down(host)) co_return;
    const UndoFault restart([&] {
      if (!host.is_running()) host.restart();
    });
    random_.one_in(4) ? host.signal(SIGKILL) : host.state().crash();
    co_await sleep(length);
  }

  Task<> pause(Host host, Duration length) {
    if (!may_take_down(host)) co_return;
    const UndoFault resume([&] { host.resume(); });
    host.pause();
    co_await sleep(length);
  }

  Task<> spoil_disk(Host host, Duration length) {
    SimHost& state = host.state();
    if (!spoiled_disks_.insert(state.index).second) co_return;
    DiskOptions spoiled = state.disk.options;
    const UndoFault mend([&, before = spoiled] {
      spoiled_disks_.erase(state.index);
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
      spoiled.longest_delay += pick_length(options_.longest) / 8;
    }
    state.disk.options = spoiled;
    co_await sleep(length);
  }

  Task<> spoil_clock(Host host, Duration length) {
    if (random_.one_in(2)) co_return host.advance_clock(length);
    if (!spoiled_clocks_.insert(host.state().index).second) co_return;
    const UndoFault mend([&, before = host.state().clock_drift()] {
      spoiled_clocks_.erase(host.state().index);
      host.set_clock_drift(before);
    });
    host.set_clock_drift(worst_drift * (static_cast<double>(random_.below(201)) / 100 - 1));
    co_await sleep(length);
  }

  Task<> spoil_link(Host host, Duration length) {
    const Host other = pick_other(host);
    const std::pair<HostIndex, HostIndex> link = std::minmax(host.state().index, other.state().index);
    if (!spoiled_links_.insert(link).second) co_return;
    LinkOptions spoiled = simulation_.network.link(host.state(), other.state());
    const UndoFault mend([&, before = spoiled] {
      spoiled_links_.erase(link);
      cluster_.set_link(host, other, before);
    });
    spoiled.jitter += pick_length(options_.longest) / 8;
    for (double* chance : {&spoiled.loss, &spoiled.duplication, &spoiled.reordering})
      *chance = std::max(*chance, pick_chance());
    cluster_.set_link(host, other, spoiled);
    co_await sleep(length);
  }

  Task<> reset_connections(Host host, Duration) { co_return cluster_.reset_connections(host, pick_other(host)); }

  Task<> partition(Host chosen, Duration length) {
    cluster_.heal();  // Each partition replaces the previous one.
    const UndoFault heal([&, number = ++partitions_] {
      if (number == partitions_) cluster_.heal();
    });
    const std::vector<Host> hosts = cluster_.hosts();
    std::vector<Host> one_side;
    std::vector<Host> other_side;
    const bool is_one_host = !random_.one_in(4);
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
    co_await sleep(length);
  }

  Cluster& cluster_;
  Simulation& simulation_;
  const FaultOptions options_;
  RandomGenerator random_;
  std::vector<Host> targets_;  ///< The hosts that are not spared.
  std::vector<Kind> kinds_;

  std::map<HostIndex, std::uint64_t> outputs_left_;  ///< Is empty in a seed where time alone decides.
  const SimHost* victim_ = nullptr;                  ///< Is null until the next strike is due.
  Notify has_victim_;

  std::uint64_t partitions_ = 0;
  // A second fault on one of these would restore the first when it ends.
  std::set<HostIndex> spoiled_disks_;
  std::set<HostIndex> spoiled_clocks_;
  std::set<std::pair<HostIndex, HostIndex>> spoiled_links_;
};

Task<> inject_for(Cluster& cluster, Simulation& simulation, Duration length, FaultOptions options) {
  if (!SimProcess::current().host.is_test())
    throw UsageError("inject_faults() was awaited on a host that it might crash: await it in the test");
  if (simulation.on_output) throw UsageError("inject_faults() is under way already");
  FaultInjector injector(cluster, simulation, options);
  simulation.on_output = [&](const SimHost& host) { injector.note_output(host); };
  const UndoFault end([&] { simulation.on_output = nullptr; });
  const auto body = [&](Scope& tasks) { return injector.run(tasks, length); };
  co_await scope(body);
}

}  // namespace
}  // namespace detail

Task<> Cluster::inject_faults(Duration length, const FaultOptions& options) {
  if (options.longest == Duration::zero()) throw std::invalid_argument("longest is 0, so no fault could last");
  return detail::inject_for(*this, simulation(), length, options);
}

}  // namespace rouse
