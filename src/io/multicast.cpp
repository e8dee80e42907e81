// The multicast calls of `UdpSocket`.
#include <net/if.h>
#include <netinet/in.h>

#include <cstring>
#include <string>

#include <rouse/io/udp.hpp>

#include "io/native_address.hpp"
#include "io/socket.hpp"
#include "io/system.hpp"

namespace rouse {
namespace detail {
namespace {

/// An empty name gives 0, which the kernel takes for no choice.
Result<unsigned> interface_index(std::string_view name) {
  refuse_in_simulation("multicast");
  if (name.empty()) return 0U;
  if (contains_nul(name)) return std::errc::no_such_device;
  const std::string terminated(name);
  const unsigned index = if_nametoindex(terminated.c_str());
  if (index == 0) return last_error();
  return index;
}

template <class Value>
Result<void> set_struct_option(Descriptor& socket, int level, int name, const Value& value) {
  return socket.use([&] { return or_errno(setsockopt(socket.native_handle(), level, name, &value, sizeof value)); });
}

Result<void> change_membership(Descriptor& socket, int level, int change, const SocketAddress& group,
                               std::string_view interface) {
  if (group.is_ipv6() != (level == IPPROTO_IPV6)) return std::errc::address_family_not_supported;
  return interface_index(interface).and_then([&](unsigned index) {
    const NativeAddress native(group);
    group_req request{};
    request.gr_interface = index != 0 ? index : NativeAddress::zone_of(group);
    std::memcpy(&request.gr_group, native.get(), native.size);
    return set_struct_option(socket, level, change, request);
  });
}

}  // namespace
}  // namespace detail

Result<void> UdpSocket::join_multicast_v4(const SocketAddress& group, std::string_view interface) const {
  return detail::change_membership(*descriptor(), IPPROTO_IP, MCAST_JOIN_GROUP, group, interface);
}

Result<void> UdpSocket::join_multicast_v6(const SocketAddress& group, std::string_view interface) const {
  return detail::change_membership(*descriptor(), IPPROTO_IPV6, MCAST_JOIN_GROUP, group, interface);
}

Result<void> UdpSocket::leave_multicast_v4(const SocketAddress& group, std::string_view interface) const {
  return detail::change_membership(*descriptor(), IPPROTO_IP, MCAST_LEAVE_GROUP, group, interface);
}

Result<void> UdpSocket::leave_multicast_v6(const SocketAddress& group, std::string_view interface) const {
  return detail::change_membership(*descriptor(), IPPROTO_IPV6, MCAST_LEAVE_GROUP, group, interface);
}

Result<void> UdpSocket::set_multicast_if_v4(std::string_view interface) const {
  return detail::interface_index(interface).and_then([&](unsigned index) {
    ip_mreqn request{};
    request.imr_ifindex = static_cast<int>(index);
    return detail::set_struct_option(*descriptor(), IPPROTO_IP, IP_MULTICAST_IF, request);
  });
}

Result<void> UdpSocket::set_multicast_if_v6(std::string_view interface) const {
  return detail::interface_index(interface).and_then(
      [&](unsigned index) { return detail::set_option(*descriptor(), IPPROTO_IPV6, IPV6_MULTICAST_IF, index); });
}

Result<void> UdpSocket::set_multicast_loop_v4(bool on) const {
  return detail::set_option(*descriptor(), IPPROTO_IP, IP_MULTICAST_LOOP, on ? 1 : 0);
}

Result<void> UdpSocket::set_multicast_loop_v6(bool on) const {
  return detail::set_option(*descriptor(), IPPROTO_IPV6, IPV6_MULTICAST_LOOP, on ? 1 : 0);
}

Result<void> UdpSocket::set_multicast_ttl_v4(int ttl) const {
  return detail::set_option(*descriptor(), IPPROTO_IP, IP_MULTICAST_TTL, ttl);
}

Result<void> UdpSocket::set_multicast_hops_v6(int hops) const {
  return detail::set_option(*descriptor(), IPPROTO_IPV6, IPV6_MULTICAST_HOPS, hops);
}

}  // namespace rouse
