// Turns the text of an endpoint into the addresses that the text stands for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <rouse/io/address.hpp>

namespace rouse::detail {

/// The parts of an endpoint. An endpoint without a host has neither an address nor a name.
struct HostAndPort {
  std::optional<SocketAddress> address;
  std::string name;
  std::uint16_t port = 0;
};

/// The endpoint must not be a list of addresses.
Result<HostAndPort> split_endpoint(const Endpoint& endpoint);

/// Blocks the calling thread if it has to look up a host name.
Result<std::vector<SocketAddress>> addresses_to_bind(const Endpoint& endpoint);

/// True if `error` says that the machine lacks a kind of address, so that another kind is worth a try.
inline bool lacks_address_family(std::error_code error) noexcept {
  return error == std::errc::address_family_not_supported || error == std::errc::address_not_available;
}

/// The result of `bind(address)` for the first address of the endpoint that this machine can have.
template <class Bind>
auto bind_first(const Endpoint& endpoint, Bind bind) -> decltype(bind(SocketAddress())) {
  const Result<std::vector<SocketAddress>> addresses = addresses_to_bind(endpoint);
  if (!addresses) return addresses.error();
  for (const SocketAddress& address : *addresses) {
    auto bound = bind(address);
    if (!lacks_address_family(bound.error()) || &address == &addresses->back()) return bound;
  }
  return std::errc::address_not_available;
}

}  // namespace rouse::detail
