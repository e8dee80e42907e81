#include <rouse/io/address.hpp>

#include <arpa/inet.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <ostream>
#include <span>

#include "io/endpoint.hpp"
#include "io/native_address.hpp"
#include "io/system.hpp"

namespace rouse {
namespace detail {

NativeAddress::NativeAddress(const SocketAddress& address) noexcept {
  const auto store = [&](const auto& native) {
    std::memcpy(&storage_, &native, sizeof native);
    size = sizeof native;
  };
  if (address.is_ipv6_) {
    sockaddr_in6 native{AF_INET6, htons(address.port_), 0, {}, address.zone_};
    std::memcpy(&native.sin6_addr, address.ip_.data(), sizeof native.sin6_addr);
    store(native);
  } else {
    sockaddr_in native{AF_INET, htons(address.port_), {}, {}};
    std::memcpy(&native.sin_addr, address.ip_.data(), sizeof native.sin_addr);
    store(native);
  }
}

Result<NativeAddress> NativeAddress::of_path(std::string_view path) {
  const bool is_abstract = path.starts_with('\0');
  if (path.empty() || (!is_abstract && contains_nul(path))) return std::errc::invalid_argument;
  // The size says where the name ends, so Linux needs no zero byte after the name.
  if (path.size() > longest_path) return std::errc::filename_too_long;
  sockaddr_un native{AF_UNIX, {}};
  path.copy(native.sun_path, path.size());
  NativeAddress address;
  std::memcpy(&address.storage_, &native, sizeof native);
  address.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());
  return address;
}

std::string_view NativeAddress::path() const noexcept {
  constexpr std::size_t start = offsetof(sockaddr_un, sun_path);
  if (size <= start) return {};
  const std::string_view name(reinterpret_cast<const char*>(&storage_) + start, std::min(size - start, longest_path));
  return name.starts_with('\0') ? name : name.substr(0, name.find('\0'));
}

SocketAddress NativeAddress::to_portable() const noexcept {
  SocketAddress address;
  if (family() == AF_INET6) {
    sockaddr_in6 native{};
    std::memcpy(&native, &storage_, sizeof native);
    address.is_ipv6_ = !IN6_IS_ADDR_V4MAPPED(&native.sin6_addr);
    std::ranges::copy(std::span(native.sin6_addr.s6_addr).last(address.is_ipv6_ ? sizeof(in6_addr) : sizeof(in_addr)),
                      address.ip_.begin());
    if (address.is_ipv6_) address.zone_ = native.sin6_scope_id;
    address.port_ = ntohs(native.sin6_port);
  } else {
    sockaddr_in native{};
    std::memcpy(&native, &storage_, sizeof native);
    std::memcpy(address.ip_.data(), &native.sin_addr, sizeof native.sin_addr);
    address.port_ = ntohs(native.sin_port);
  }
  return address;
}

}  // namespace detail

Result<SocketAddress> SocketAddress::parse(std::string_view text) {
  const Result<detail::HostAndPort> parts = detail::split_endpoint(text);
  if (!parts) return parts.error();
  if (!parts->address) return Errc::not_numeric;
  return *parts->address;
}

std::string SocketAddress::ip() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(is_ipv6_ ? AF_INET6 : AF_INET, ip_.data(), text.data(), text.size());
  std::string ip = text.data();
  return zone_ == 0 ? ip : ip + '%' + std::to_string(zone_);
}

std::string SocketAddress::to_string() const {
  return (is_ipv6_ ? std::string("[").append(ip()) + ']' : ip()) + ':' + std::to_string(port_);
}

std::string to_string(const SocketAddress& address) { return address.to_string(); }

std::ostream& operator<<(std::ostream& out, const SocketAddress& address) { return out << address.to_string(); }

}  // namespace rouse
