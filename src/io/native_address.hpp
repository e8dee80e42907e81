#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <rouse/io/address.hpp>

namespace rouse::detail {

/// A `SocketAddress` or the path of a Unix-domain socket, in the form that the kernel takes.
class NativeAddress {
 public:
  static constexpr std::size_t longest_path = sizeof(sockaddr_un::sun_path);

  /// Makes an empty address for the kernel to fill in.
  NativeAddress() noexcept = default;
  explicit NativeAddress(const SocketAddress& address) noexcept;
  static Result<NativeAddress> of_path(std::string_view path);

  /// The path of a Unix-domain socket, which is empty if the socket is unbound.
  std::string_view path() const noexcept;
  /// An IPv4 address that a dual-stack socket reports in IPv6 form comes out as IPv4, which has no zone.
  SocketAddress to_portable() const noexcept;

  /// True if a connection to `address` may report another address as its peer. That is so for `0.0.0.0` and `[::]`, and
  /// for an address with a zone that it does not need.
  static bool may_be_rewritten(const SocketAddress& address) noexcept {
    return address.ip_ == SocketAddress().ip_ || address.zone_ != 0;
  }

  static unsigned zone_of(const SocketAddress& address) noexcept { return address.zone_; }

  /// An IP address in network order. IPv4 uses the first four bytes, and the others are zero.
  using IpBytes = std::array<std::uint8_t, sizeof(in6_addr)>;
  static const IpBytes& ip_of(const SocketAddress& address) noexcept { return address.ip_; }
  static SocketAddress with_ip(const IpBytes& ip, bool is_ipv6) noexcept {
    SocketAddress address;
    address.is_ipv6_ = is_ipv6;
    address.ip_ = ip;
    return address;
  }

  int family() const noexcept { return storage_.ss_family; }
  sockaddr* get() noexcept { return reinterpret_cast<sockaddr*>(&storage_); }
  const sockaddr* get() const noexcept { return reinterpret_cast<const sockaddr*>(&storage_); }

  socklen_t size = sizeof(sockaddr_storage);

 private:
  sockaddr_storage storage_{};
};

/// The value of a `SOL_SOCKET` option, or 0 if `fd` has no such option.
inline int socket_level_option(int fd, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : 0;
}

/// The address of one end of a socket. `ask` is `getsockname` or `getpeername`.
inline std::optional<SocketAddress> socket_address(int socket, int (*ask)(int, sockaddr*, socklen_t*)) noexcept {
  NativeAddress address;
  if (ask(socket, address.get(), &address.size) < 0) return std::nullopt;
  return address.to_portable();
}

}  // namespace rouse::detail
