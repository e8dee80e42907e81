#include "sim/net/port_table.hpp"

#include <algorithm>
#include <ranges>

#include "sim/net/addresses.hpp"

namespace rouse::detail {
namespace {

template <class Bindings>
auto on_port(Bindings& bindings, std::uint16_t port) {
  const auto [first, last] = bindings.equal_range(port);
  return std::ranges::subrange(first, last);
}

}  // namespace

bool PortTable::Binding::takes(const SocketAddress& address) const noexcept {
  const SocketAddress& own = socket->local;
  if (!is_wildcard(own)) return own == address;
  return own.is_ipv6() ? address.is_ipv6() || !ipv6_only : !address.is_ipv6();
}

Raw PortTable::bind(const Binding& added, const SocketAddress& address) {
  const std::optional<std::uint16_t> own_port =
      address.port() == 0 ? free_port([](std::uint16_t) { return true; }) : address.port();
  if (!own_port) return -EADDRINUSE;
  added.socket->local = address.with_port(*own_port);
  for (const auto& [port, other] : on_port(bindings_, *own_port)) {
    const bool overlaps = other.takes(added.socket->local) || added.takes(other.socket->local);
    if (overlaps && !(added.reuse_port && other.reuse_port)) return -EADDRINUSE;
  }
  bindings_.emplace(*own_port, added);
  return 0;
}

void PortTable::unbind(const Descriptor& socket) noexcept {
  const auto candidates = on_port(bindings_, socket.local.port());
  const auto found = std::ranges::find(candidates, &socket, [](const auto& entry) { return entry.second.socket; });
  if (found != candidates.end()) bindings_.erase(found);
}

std::vector<Descriptor*> PortTable::takers_of(const SocketAddress& address) const {
  std::vector<Descriptor*> takers;
  for (const auto& [port, binding] : on_port(bindings_, address.port())) {
    if (binding.takes(address)) takers.push_back(binding.socket);
  }
  return takers;
}

}  // namespace rouse::detail
