#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <system_error>
#include <variant>
#include <vector>

#include <rouse/core/result.hpp>
#include <rouse/coro/task.hpp>

namespace rouse {
namespace detail {
class NativeAddress;
}

/// An IPv4 or IPv6 address, and a port. The default is `0.0.0.0:0`.
class SocketAddress {
 public:
  /// Parses text such as `127.0.0.1:80`, `[::1]:80` or `[fe80::1%eth0]:80`. For a host name, use `resolve`. An
  /// IPv4-mapped IPv6 address comes out as IPv4, without a zone.
  ///
  /// Errors: `Errc::no_port`, `bad_port`, `bad_host` or `bare_ipv6` for malformed text, and `Errc::not_numeric` if the
  /// host is a name or is missing.
  static Result<SocketAddress> parse(std::string_view text);

  /// False for an IPv4 address.
  bool is_ipv6() const noexcept { return is_ipv6_; }
  /// The IP address as text, without brackets.
  std::string ip() const;
  /// The port, in the machine's own byte order.
  std::uint16_t port() const noexcept { return port_; }
  /// Returns the same IP address with another port.
  SocketAddress with_port(std::uint16_t port) const noexcept {
    SocketAddress changed = *this;
    changed.port_ = port;
    return changed;
  }

  /// The address and the port as text, from which `parse` makes an equal address. A zone is written as the index of its
  /// interface.
  std::string to_string() const;

  friend auto operator<=>(const SocketAddress&, const SocketAddress&) = default;

 private:
  friend class detail::NativeAddress;

  bool is_ipv6_ = false;
  std::array<std::uint8_t, 16> ip_{};
  std::uint32_t zone_ = 0;
  std::uint16_t port_ = 0;
};

/// Returns `address.to_string()`.
std::string to_string(const SocketAddress& address);
/// Writes `address.to_string()`.
std::ostream& operator<<(std::ostream& out, const SocketAddress& address);

/// Where to bind or connect: a `SocketAddress`, or text such as `127.0.0.1:80`, `[::1]:80`, `localhost:80` or `:8080`.
/// With no host, `bind` takes every interface and `connect` goes to this machine.
class Endpoint {
  using Place = std::variant<SocketAddress, std::string, std::vector<SocketAddress>>;

 public:
  Endpoint(SocketAddress address) noexcept;
  /// Stands for a host name that has these addresses, the best first. With an empty list, calls fail with
  /// `std::errc::destination_address_required`.
  Endpoint(std::vector<SocketAddress> addresses) noexcept;
  /// Takes text such as `localhost:80`. The call that uses the endpoint reports malformed text.
  template <std::convertible_to<std::string_view> Text>
  Endpoint(const Text& text) : place_(place_of(text)) {}

  /// Not for users.
  const Place& place() const noexcept { return place_; }

 private:
  static Place place_of(std::string_view text);

  Place place_;
};

/// Gives the addresses that `connect` would try, of which there is at least one. A host name is looked up on the
/// blocking pool.
///
/// Errors: `Errc::no_port`, `bad_port`, `bad_host` or `bare_ipv6` for malformed text, and a code of
/// `resolver_category()` or the system's if the look-up fails.
///
/// Cancel safety: a cancelled call has no effect. A look-up that has started runs on, and its result is dropped.
Task<Result<std::vector<SocketAddress>>> resolve(Endpoint endpoint);

/// The category of the errors from `getaddrinfo`. The values are that function's `EAI_` codes.
const std::error_category& resolver_category() noexcept;

}  // namespace rouse
