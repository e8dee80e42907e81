#include <rouse/sim/cluster.hpp>

#include <algorithm>
#include <exception>
#include <stdexcept>

#include <rouse/detail/thread/block_until.hpp>

#include "io/endpoint.hpp"
#include "sim/options.hpp"
#include "sim/simulation.hpp"

namespace rouse {
namespace {

using detail::SimHost;

/// The two ends of a link.
std::pair<SimHost&, SimHost&> ends_of_link(const Host& a, const Host& b) {
  SimHost& first = a.state();
  if (a == b) throw UsageError("the host " + a.name() + " has no link to itself: name two hosts");
  return {first, b.state()};
}

}  // namespace

Cluster::Cluster(const LinkOptions& links) {
  detail::Simulation* running = detail::thread_context().services.simulation;
  if (running == nullptr) throw UsageError("a Cluster needs a simulation: make it inside simulate() or explore()");
  if (running->has_cluster) throw UsageError("a simulation has one Cluster at a time: add the hosts to the first");
  detail::check_link_options(links);
  running->network.reset_links(links);
  running->has_cluster = true;
  simulation_ = running->shared_from_this();
}

Cluster::~Cluster() {
  if (!simulation_->is_current()) return;  // the simulation has ended, and has drained the hosts itself
  if (!detail::SimProcess::current().host.is_test())
    detail::fatal("a Cluster was destroyed by one of its own hosts, and would wait for that host for ever");
  if (std::uncaught_exceptions() > 0) simulation_->hosts.front().record("throws an exception");
  simulation_->recorder.end_all_spans();
  const auto added = [&] {
    return std::ranges::subrange(simulation_->hosts.end() - std::ssize(hosts_), simulation_->hosts.end());
  };
  for (SimHost& host : added()) {
    host.is_removed = true;
    host.crash();
  }
  for (SimHost& host : added()) {
    auto drained = host.changed.wait_until([&] { return host.is_drained() || simulation_->has_given_up_on_hosts(); });
    if (!host.is_drained()) detail::wait_in_place([&](Context& cx) { return drained.poll(cx).is_ready(); }, "Cluster");
    if (host.is_drained()) host.forget_program();
  }
  simulation_->network.forget_removed_hosts();
  simulation_->has_cluster = false;
}

detail::Simulation& Cluster::simulation() const {
  if (!simulation_->is_current()) throw UsageError("a Cluster was used outside its simulation");
  return *simulation_;
}

Host Cluster::add_host(std::string_view name, std::function<Task<>()> program, const HostOptions& options,
                       std::source_location place) {
  const Result<detail::HostAndPort> parts = detail::split_endpoint(std::string(name) + ":0");
  if (!parts || parts->name.empty())
    throw std::invalid_argument("a host's name has letters, digits, '-', '_' and '.', and is no address");
  detail::check_host_options(options);
  if (simulation().network.has_name(parts->name)) throw UsageError("the name " + parts->name + " is taken");
  if (hosts_.size() == hosts_.capacity()) hosts_.reserve(2 * hosts_.size() + 1);
  SimHost& host = simulation_->add_host(parts->name, options);
  hosts_.emplace_back(simulation_->share(host));
  simulation_->network.add_host(host);
  host.start(std::move(program), place);
  return hosts_.back();
}

void Cluster::partition(const Host& a, const Host& b) {
  const auto [first, second] = ends_of_link(a, b);
  simulation().recorder.begin_span(first, second.index, "is cut off from " + second.name);
  simulation_->network.cut(first, second);
  simulation_->network.cut(second, first);
}

void Cluster::partition(const std::vector<Host>& one_side, const std::vector<Host>& other_side) {
  for (const Host& a : one_side) {
    for (const Host& b : other_side) ends_of_link(a, b);
  }
  for (const Host& a : one_side) {
    for (const Host& b : other_side) partition(a, b);
  }
}

void Cluster::partition_one_way(const Host& from, const Host& to) {
  const auto [sender, receiver] = ends_of_link(from, to);
  simulation().recorder.begin_span(sender, receiver.index, "can no longer send to " + receiver.name);
  simulation_->network.cut(sender, receiver);
}

void Cluster::isolate(const Host& host) {
  SimHost& alone = host.state();
  simulation().recorder.begin_span(alone, alone.index, "is cut off from all other hosts");
  for (SimHost& other : simulation_->hosts) {
    if (&other == &alone || other.is_removed) continue;
    simulation_->network.cut(alone, other);
    simulation_->network.cut(other, alone);
  }
}

void Cluster::heal() {
  if (simulation().network.mend_all()) simulation_->hosts.front().record("heals all partitions");
  simulation_->recorder.end_partitions();
}

void Cluster::heal(const Host& a, const Host& b) {
  const auto [first, second] = ends_of_link(a, b);
  first.record("can reach " + second.name + " again");
  simulation().network.mend(first, second);
  simulation_->network.mend(second, first);
  simulation_->recorder.end_span(first, second.index);
  simulation_->recorder.end_span(second, first.index);
}

void Cluster::set_link(const Host& a, const Host& b, const LinkOptions& options) {
  detail::check_link_options(options);
  const auto [first, second] = ends_of_link(a, b);
  first.record("has a link to " + second.name + " with " + detail::options_text(options));
  simulation().network.set_link(first, second, options);
}

void Cluster::reset_connections(const Host& a, const Host& b) {
  const auto [first, second] = ends_of_link(a, b);
  first.record("has its connections with " + second.name + " reset");
  simulation().network.reset_connections(first, second);
}

}  // namespace rouse
