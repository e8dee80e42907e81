#include "sim/net/addresses.hpp"

#include "io/native_address.hpp"
#include "sim/host.hpp"

namespace rouse::detail {
namespace {

using IpBytes = NativeAddress::IpBytes;

/// The bytes that all hosts' addresses share. The last two bytes of an address number the host.
constexpr IpBytes prefix_of_hosts(bool ipv6) noexcept { return ipv6 ? IpBytes{0xfd} : IpBytes{172, 16}; }
constexpr std::size_t place_of_host_number(bool ipv6) noexcept { return ipv6 ? 14 : 2; }

}  // namespace

SocketAddress address_of(const SimHost& host, bool ipv6) noexcept {
  IpBytes ip = prefix_of_hosts(ipv6);
  const unsigned number = host.index + 1U;
  ip[place_of_host_number(ipv6)] = static_cast<std::uint8_t>(number >> 8);
  ip[place_of_host_number(ipv6) + 1] = static_cast<std::uint8_t>(number);
  return NativeAddress::with_ip(ip, ipv6);
}

std::optional<HostIndex> host_index_of(const SocketAddress& address) noexcept {
  IpBytes ip = NativeAddress::ip_of(address);
  const std::size_t place = place_of_host_number(address.is_ipv6());
  const unsigned number = (ip[place] * 256U) + ip[place + 1];
  ip[place] = ip[place + 1] = 0;
  if (number == 0 || ip != prefix_of_hosts(address.is_ipv6())) return std::nullopt;
  return static_cast<HostIndex>(number - 1);
}

SocketAddress loopback_address(bool ipv6) noexcept {
  constexpr IpBytes of_ipv6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  return NativeAddress::with_ip(ipv6 ? of_ipv6 : IpBytes{127, 0, 0, 1}, ipv6);
}

bool is_wildcard(const SocketAddress& address) noexcept { return NativeAddress::ip_of(address) == IpBytes{}; }

bool is_loopback(const SocketAddress& address) noexcept {
  const IpBytes& ip = NativeAddress::ip_of(address);
  return address.is_ipv6() ? ip == NativeAddress::ip_of(loopback_address(true)) : ip[0] == 127;
}

bool is_multicast_or_broadcast(const SocketAddress& address) noexcept {
  const IpBytes& ip = NativeAddress::ip_of(address);
  return address.is_ipv6() ? ip[0] == 0xff : ip[0] >> 4 == 0xe || ip == IpBytes{255, 255, 255, 255};
}

}  // namespace rouse::detail
