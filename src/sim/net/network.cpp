#include "sim/net/network.hpp"

#include <netdb.h>

#include <algorithm>
#include <vector>

#include "io/socket.hpp"
#include "sim/net/tcp_socket.hpp"
#include "sim/net/udp_socket.hpp"
#include "sim/simulation.hpp"

namespace rouse::detail {
namespace {

/// A datagram that is reordered is held back for up to this long.
constexpr std::chrono::milliseconds longest_hold_of_a_datagram{50};

/// Host names ignore case, as in the DNS.
std::string folded_host_name(std::string name) {
  std::ranges::transform(name, name.begin(), to_lower_case);
  return name;
}

}  // namespace

SimNetwork::SimNetwork(Simulation& simulation, const NetworkOptions& own_options, RandomGenerator own_random)
    : events(simulation.events), options(own_options), random(own_random), simulation_(simulation) {}

bool SimNetwork::has_name(const std::string& name) const {
  const std::string folded = folded_host_name(name);
  return folded == "localhost" || hosts_by_name_.contains(folded);
}

void SimNetwork::add_host(SimHost& host) { hosts_by_name_.emplace(folded_host_name(host.name), &host); }

void SimNetwork::forget_removed_hosts() noexcept {
  std::erase_if(hosts_by_name_, [](const auto& entry) { return entry.second->is_removed; });
}

Result<std::vector<SocketAddress>> SimNetwork::look_up(const std::string& name) {
  const std::string folded = folded_host_name(name);
  if (folded == "localhost") return std::vector{loopback_address(false)};
  if (const auto found = hosts_by_name_.find(folded); found != hosts_by_name_.end())
    return std::vector{address_of(*found->second, false)};
  if (simulation_.has_cluster) return std::error_code(EAI_NONAME, resolver_category());
  const std::size_t number = invented_names_.size() + 1;
  const std::string invented = "10." + std::to_string(number >> 16) + '.' + std::to_string((number >> 8) % 256) + '.' +
                               std::to_string(number % 256) + ":0";
  return std::vector{invented_names_.try_emplace(folded, *SocketAddress::parse(invented)).first->second};
}

SimHost* SimNetwork::route(SimHost& from, const SocketAddress& address) const noexcept {
  if (!simulation_.has_cluster || is_loopback(address)) return &from;
  const std::optional<HostIndex> index = host_index_of(address);
  return index && *index < simulation_.hosts.size() ? &simulation_.hosts[*index] : nullptr;
}

bool SimNetwork::may_bind(SimHost& host, const SocketAddress& address) const noexcept {
  return is_wildcard(address) || route(host, address) == &host;
}

void SimNetwork::reset_links(const LinkOptions& usual) noexcept {
  usual_link_ = usual;
  changed_links_.clear();
  cuts_.clear();
}

const LinkOptions& SimNetwork::link(const SimHost& a, const SimHost& b) const noexcept {
  const auto found = changed_links_.find(std::minmax(a.index, b.index));
  return found == changed_links_.end() ? usual_link_ : found->second;
}

void SimNetwork::set_link(const SimHost& a, const SimHost& b, const LinkOptions& changed) {
  changed_links_.insert_or_assign(std::minmax(a.index, b.index), changed);
  if (changed.loss == 1) watch_peers(a, b);
}

template <class Visit>
void SimNetwork::for_each_socket(const SimHost& host, Visit visit) noexcept {
  if (host.index >= stacks_.size()) return;
  const List<SimSocket>& sockets = stacks_[host.index].sockets;
  const auto keep = [](SimSocket* socket) { return socket ? socket->shared_from_this() : nullptr; };
  for (auto socket = keep(sockets.front()); socket; socket = keep(sockets.after(*socket))) visit(*socket);
}

void SimNetwork::watch_peers(const SimHost& a, const SimHost& b) noexcept {
  if (!has_keep_alive) return;
  for (const SimHost* host : {&a, &b}) for_each_socket(*host, [](SimSocket& socket) { socket.watch_peer(); });
}

void SimNetwork::cut(const SimHost& from, const SimHost& to) {
  if (cuts_.emplace(from.index, to.index).second) watch_peers(from, to);
}

void SimNetwork::mend(const SimHost& from, const SimHost& to) noexcept { cuts_.erase({from.index, to.index}); }

bool SimNetwork::is_cut(const SimHost& from, const SimHost& to) const noexcept {
  return cuts_.contains({from.index, to.index});
}

bool SimNetwork::reaches(const SimHost& from, const SimHost& to) const noexcept {
  return to.has_power && !is_cut(from, to);
}

bool SimNetwork::strikes(double LinkOptions::* fault, const SimHost& from, const SimHost& to) noexcept {
  return &from != &to && random.chance(link(from, to).*fault);
}

Clock::time_point SimNetwork::arrival(const SimHost& from, const SimHost& to, Clock::time_point start) noexcept {
  // Sometimes there is no delay, so that the arrival races with the tasks that are runnable now.
  if (&from == &to) return random.one_in(4) ? start : random.up_to(options.longest_delay).after(start);
  const LinkOptions& way = link(from, to);
  return random.up_to(way.jitter).after(way.latency.after(start));
}

Clock::time_point SimNetwork::datagram_arrival(const SimHost& from, const SimHost& to) {
  Clock::time_point& last = last_datagrams_[{from.index, to.index}];
  // The event queue would shuffle two arrivals at the same instant.
  const Clock::time_point in_order =
      std::max(arrival(from, to, events.now()), Duration(Clock::duration(1)).after(last));
  if (strikes(&LinkOptions::reordering, from, to)) return random.up_to(longest_hold_of_a_datagram).after(in_order);
  return last = in_order;
}

void SimNetwork::reset_connections(const SimHost& a, const SimHost& b) noexcept {
  for_each_socket(a, [&](SimSocket& socket) { socket.reset_if_connected_to(b); });
  for_each_socket(b, [&](SimSocket& socket) { socket.reset_if_connected_to(a); });
}

void SimNetwork::close_sockets(SimProcess& process) noexcept {
  for_each_socket(process.host, [&](SimSocket& socket) {
    if (&socket.process == &process) socket.close();
  });
}

void SimNetwork::lose_power(SimHost& host) noexcept {
  for_each_socket(host, [](SimSocket& socket) { socket.fall_silent(); });
  for_each_socket(host, [](SimSocket& socket) { socket.close(); });
}

NetworkStack& SimNetwork::stack_of(const SimHost& host) {
  while (stacks_.size() <= host.index) stacks_.emplace_back();
  return stacks_[host.index];
}

template <class Socket>
Result<std::shared_ptr<Socket>> SimNetwork::open() {
  SimProcess& process = SimProcess::current();
  if (process.is_dead()) return to_error(-ENETDOWN);
  return std::make_shared<Socket>(*this, process);
}

template <class Socket, class Settings>
Result<std::shared_ptr<Descriptor>> SimNetwork::open_and_bind(const SocketAddress& address, const Settings& settings,
                                                              const SocketSetup& setup) {
  const Result<std::shared_ptr<Socket>> opened = open<Socket>();
  if (!opened) return opened.error();
  Socket& socket = **opened;
  if (const Result<void> ready = set_up_socket(socket, address, settings, setup); !ready) return ready.error();
  if (!may_bind(socket.host, address)) return to_error(-EADDRNOTAVAIL);
  if (const Raw bound = socket.take_port(address, settings); bound < 0) return to_error(bound);
  return *opened;
}

Result<std::shared_ptr<Descriptor>> SimNetwork::listen(const SocketAddress& address, const ListenOptions& settings,
                                                       const SocketSetup& setup) {
  return open_and_bind<SimTcpSocket>(address, settings, setup);
}

Result<std::shared_ptr<Descriptor>> SimNetwork::bind_udp(const SocketAddress& address, const UdpOptions& settings,
                                                         const SocketSetup& setup) {
  if (settings.broadcast) refuse_in_simulation("UDP broadcast");
  if (is_multicast_or_broadcast(address)) refuse_in_simulation("binding a multicast or broadcast address");
  return open_and_bind<SimUdpSocket>(address, settings, setup);
}

Result<std::shared_ptr<Descriptor>> SimNetwork::socket_for(const SocketAddress& peer) {
  const Result<std::shared_ptr<SimTcpSocket>> opened = open<SimTcpSocket>();
  if (!opened) return opened.error();
  SimTcpSocket& socket = **opened;
  socket.peer = destination_for(peer);
  const bool leaves_loopback = simulation_.has_cluster && !is_loopback(socket.peer);
  socket.local = leaves_loopback ? address_of(socket.host, peer.is_ipv6()) : loopback_address(peer.is_ipv6());
  return *opened;
}

void SimNetwork::end() noexcept {
  // All sockets leave the network first. Otherwise a socket that is destroyed together with its peer would send to the
  // peer as it closes.
  for (const SimHost& host : simulation_.hosts) for_each_socket(host, [](SimSocket& each) { each.leave_network(); });
  for (NetworkStack& stack : stacks_) {
    while (SimSocket* socket = stack.sockets.pop_front()) socket->orphan();
  }
}

}  // namespace rouse::detail
