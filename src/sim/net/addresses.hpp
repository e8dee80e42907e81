// The addresses of simulated hosts, and the kinds of address that routing tells apart.
#pragma once

#include <optional>

#include <rouse/io/address.hpp>

#include "sim/event_queue.hpp"

namespace rouse::detail {

class SimHost;

/// The address of a host, with port 0. Hosts count up from `172.16.0.1` and `fd00::1`.
SocketAddress address_of(const SimHost& host, bool ipv6) noexcept;
/// The inverse of `address_of`. The host need not exist.
std::optional<HostIndex> host_index_of(const SocketAddress& address) noexcept;

/// `127.0.0.1:0` or `[::1]:0`.
SocketAddress loopback_address(bool ipv6) noexcept;

bool is_wildcard(const SocketAddress& address) noexcept;
bool is_loopback(const SocketAddress& address) noexcept;
bool is_multicast_or_broadcast(const SocketAddress& address) noexcept;

/// What is sent to `0.0.0.0` or `[::]` goes to the loopback address.
inline SocketAddress destination_for(const SocketAddress& address) noexcept {
  return is_wildcard(address) ? loopback_address(address.is_ipv6()).with_port(address.port()) : address;
}

}  // namespace rouse::detail
