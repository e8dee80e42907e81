#include "sim/net/network.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "io/socket.hpp"
#include "sim/simulation.hpp"
#include "sim/net/socket.hpp"

namespace rouse::detail {
namespace {

constexpr unsigned first_free_port = 32'768;
constexpr unsigned free_port_count = 28'000;

template <class Listeners>
auto on_port(Listeners& listeners, std::uint16_t port) {
  const auto [first, last] = listeners.equal_range(port);
  return std::ranges::subrange(first, last);
}

bool is_wildcard(const SocketAddress& address) { return address.ip() == (address.is_ipv6() ? "::" : "0.0.0.0"); }

}  // namespace

SocketAddress address_of(const SimHost&, bool) { return {}; }

SimNetwork::SimNetwork(Simulation& simulation, const NetworkOptions& own_options, RandomGenerator own_random) noexcept
    : events(simulation.events), options(own_options), random(own_random) {}

bool SimNetwork::Listening::takes(const SocketAddress& address) const {
  const SocketAddress& own = socket->local;
  if (own.ip() == "::") return address.is_ipv6() || !settings.ipv6_only;
  return own == address || (own.ip() == "0.0.0.0" && !address.is_ipv6());
}

Result<std::shared_ptr<Descriptor>> SimNetwork::listen(const SocketAddress& address, const ListenOptions& settings,
                                                       const SocketSetup& setup) {
  auto socket = std::make_shared<SimSocket>(*this);
  if (const Result<void> ready = set_up_socket(*socket, address, settings, setup); !ready) return ready.error();
  const std::optional<std::uint16_t> own_port = address.port() == 0 ? free_port() : address.port();
  if (!own_port) return to_result(-EADDRINUSE).error();
  socket->local = address.with_port(*own_port);
  const Listening added{socket.get(), settings};
  for (const auto& [port, other] : on_port(listeners_, socket->local.port())) {
    const bool overlaps = other.takes(socket->local) || added.takes(other.socket->local);
    if (overlaps && !(settings.reuse_port && other.settings.reuse_port)) return to_result(-EADDRINUSE).error();
  }
  listeners_.emplace(socket->local.port(), added);
  return socket;
}

Result<std::shared_ptr<Descriptor>> SimNetwork::socket_for(const SocketAddress& peer) {
  const std::optional<std::uint16_t> own_port = free_port();
  if (!own_port) return to_result(-EADDRNOTAVAIL).error();
  auto socket = std::make_shared<SimSocket>(*this);
  socket->local = SocketAddress::parse(peer.is_ipv6() ? "[::1]:0" : "127.0.0.1:0")->with_port(*own_port);
  socket->peer = is_wildcard(peer) ? socket->local.with_port(peer.port()) : peer;
  return socket;
}

Result<std::vector<SocketAddress>> SimNetwork::look_up(const std::string& name) {
  const std::size_t number = names_.size() + 1;
  const std::string invented = "10." + std::to_string(number >> 16) + '.' + std::to_string((number >> 8) % 256) + '.' +
                               std::to_string(number % 256) + ":0";
  const SocketAddress address = *SocketAddress::parse(name == "localhost" ? "127.0.0.1:0" : invented);
  return std::vector{names_.try_emplace(name, address).first->second};
}

std::optional<std::uint16_t> SimNetwork::free_port() noexcept {
  for (unsigned tried = 0; tried < free_port_count; ++tried) {
    const auto port = static_cast<std::uint16_t>(first_free_port + ports_given_++ % free_port_count);
    if (!listeners_.contains(port)) return port;
  }
  return std::nullopt;
}

Clock::time_point SimNetwork::arrival(bool may_stall) noexcept {
  if (may_stall && random.chance(options.stalls)) return random.up_to(options.longest_stall).after(events.now());
  // Sometimes there is no delay, so that the arrival races with the tasks that are runnable now.
  return random.one_in(4) ? events.now() : random.up_to(options.longest_delay).after(events.now());
}

SimSocket* SimNetwork::listener_for(const SocketAddress& address) {
  std::vector<SimSocket*> candidates;
  for (const auto& [port, listening] : on_port(listeners_, address.port())) {
    if (listening.takes(address)) candidates.push_back(listening.socket);
  }
  if (candidates.empty() || random.chance(options.refusals)) return nullptr;
  return candidates[random.below(candidates.size())];
}

Raw SimNetwork::bind(SimSocket& socket, const SocketAddress& address) const {
  const std::uint16_t own_port = address.port() == 0 ? socket.local.port() : address.port();
  socket.local = (is_wildcard(address) ? socket.local : address).with_port(own_port);
  for (const auto& [port, listening] : on_port(listeners_, own_port)) {
    if (listening.takes(socket.local)) return -EADDRINUSE;
  }
  return 0;
}

void SimNetwork::stop_listening(SimSocket& socket) noexcept {
  const auto candidates = on_port(listeners_, socket.local.port());
  const auto found = std::ranges::find(candidates, &socket, [](const auto& entry) { return entry.second.socket; });
  if (found != candidates.end()) listeners_.erase(found);
}

void SimNetwork::end() noexcept {
  // All sockets leave the network first. Otherwise a socket that is destroyed together with its peer would send to the
  // peer as it closes.
  for (SimSocket* socket = sockets.front(); socket; socket = sockets.after(*socket)) socket->leave_network();
  while (SimSocket* socket = sockets.pop_front()) socket->orphan();
}

}  // namespace rouse::detail
