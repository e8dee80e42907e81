#include "io/endpoint.hpp"

#include <arpa/inet.h>
#include <net/if.h>

#include <cstring>

#include <rouse/runtime/blocking.hpp>

#include "core/parse_number.hpp"
#include "io/descriptor.hpp"
#include "io/native_address.hpp"

namespace rouse {
namespace detail {
namespace {

using Addresses = std::vector<SocketAddress>;

constexpr std::size_t longest_host_name = 254;

template <class Native>
SocketAddress portable_address(const Native& native) {
  NativeAddress address;
  std::memcpy(address.get(), &native, sizeof native);
  return address.to_portable();
}

std::optional<SocketAddress> parse_ipv4(const std::string& host) {
  sockaddr_in native{AF_INET, 0, {}, {}};
  if (inet_pton(AF_INET, host.c_str(), &native.sin_addr) != 1) return std::nullopt;
  return portable_address(native);
}

// A zone that is a number is always taken as an index, since zones are printed as indices. getaddrinfo() would prefer
// an interface that has the number as its name.
std::optional<std::uint32_t> parse_zone(const std::string& zone) {
  if (const auto index = parse_number<std::uint32_t>(zone)) return index;
  if (const unsigned index = if_nametoindex(zone.c_str()); index != 0) return index;
  return std::nullopt;
}

std::optional<SocketAddress> parse_ipv6(const std::string& host) {
  const std::size_t percent = host.find('%');
  const std::optional<std::uint32_t> zone = percent == std::string::npos ? 0 : parse_zone(host.substr(percent + 1));
  sockaddr_in6 native{AF_INET6, 0, 0, {}, zone.value_or(0)};
  if (!zone || inet_pton(AF_INET6, host.substr(0, percent).c_str(), &native.sin6_addr) != 1) return std::nullopt;
  return portable_address(native);
}

// Text that has only digits and dots is a mistyped IP address, to which the resolver might give a meaning of its own.
bool is_host_name(std::string_view host) {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  return host.size() <= longest_host_name && host.find_first_not_of(allowed) == std::string_view::npos &&
         host.find_first_not_of("0123456789.") != std::string_view::npos;
}

Result<HostAndPort> split_text(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) return Errc::no_port;
  const std::string host(text.substr(0, colon));
  const std::string_view port = text.substr(colon + 1);
  if (host.find_first_of(std::string_view("/\0", 2)) != std::string::npos) return Errc::bad_host;
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (!is_bracketed && host.find(':') != std::string::npos) return Errc::bare_ipv6;
  if (port.empty()) return Errc::no_port;
  const std::optional<std::uint16_t> port_number = parse_number<std::uint16_t>(port);
  if (!port_number) return Errc::bad_port;

  HostAndPort parts{.address = {}, .name = {}, .port = *port_number};
  if (host.empty()) return parts;
  if (const auto address = is_bracketed ? parse_ipv6(host.substr(1, host.size() - 2)) : parse_ipv4(host)) {
    parts.address = address->with_port(parts.port);
  } else if (is_host_name(host)) {
    parts.name = host;
  } else {
    return Errc::bad_host;
  }
  return parts;
}

Result<Addresses> with_port(Result<Addresses> addresses, std::uint16_t port) {
  if (addresses) {
    for (SocketAddress& address : *addresses) address = address.with_port(port);
  }
  return addresses;
}

Result<Addresses> unless_empty(const Addresses& addresses) {
  if (addresses.empty()) return std::errc::destination_address_required;
  return addresses;
}

}  // namespace

Result<HostAndPort> split_endpoint(const Endpoint& endpoint) {
  if (const auto* text = std::get_if<std::string>(&endpoint.place())) return split_text(*text);
  const auto& address = std::get<SocketAddress>(endpoint.place());
  return HostAndPort{.address = address, .name = {}, .port = address.port()};
}

Result<Addresses> addresses_to_bind(const Endpoint& endpoint) {
  if (const auto* listed = std::get_if<Addresses>(&endpoint.place())) return unless_empty(*listed);
  const Result<HostAndPort> parts = split_endpoint(endpoint);
  if (!parts) return parts.error();
  if (parts->address) return Addresses{*parts->address};
  if (parts->name.empty()) return with_port(Addresses{*parse_ipv6("::"), SocketAddress()}, parts->port);
  return with_port(current_network().look_up(parts->name), parts->port);
}

}  // namespace detail

Endpoint::Endpoint(SocketAddress address) noexcept : place_(address) {}

Endpoint::Endpoint(std::vector<SocketAddress> addresses) noexcept : place_(std::move(addresses)) {}

Endpoint::Place Endpoint::place_of(std::string_view text) { return std::string(text); }

Task<Result<std::vector<SocketAddress>>> resolve(Endpoint endpoint) {
  using namespace detail;
  if (const auto* listed = std::get_if<Addresses>(&endpoint.place())) co_return unless_empty(*listed);
  const Result<HostAndPort> parts = split_endpoint(endpoint);
  if (!parts) co_return parts.error();
  if (parts->address) co_return Addresses(1, *parts->address);
  if (parts->name.empty()) co_return with_port(Addresses{*parse_ipv4("127.0.0.1"), *parse_ipv6("::1")}, parts->port);
  auto look_up = spawn_blocking(abandonable, [&network = current_network(), name = parts->name] {
    // The reference stays valid: the kernel's network is never destroyed, and a simulation outlives all of its calls.
    return network.look_up(name);
  });
  Result<Addresses> found = co_await look_up;
  co_return with_port(std::move(found), parts->port);
}

}  // namespace rouse
