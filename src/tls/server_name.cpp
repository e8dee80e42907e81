#include "tls/server_name.hpp"

#include <arpa/inet.h>

#include <array>

#include "tls/error_codes.hpp"

namespace rouse::detail {
namespace {

/// OpenSSL verifies no name at all if it is given an empty one, and takes a leading dot for "any subdomain".
bool is_verifiable_host_name(std::string_view name) noexcept {
  return !name.empty() && name.size() <= TLSEXT_MAXLEN_host_name && !name.starts_with('.') && !name.ends_with('.') &&
         name.find("..") == std::string_view::npos &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string_view::npos;
}

/// Returns how many bytes of `address` it has filled, or 0 if `name` is no IP address.
std::size_t parse_ip_address(std::string name, std::array<unsigned char, sizeof(in6_addr)>& address) {
  if (inet_pton(AF_INET, name.c_str(), address.data()) == 1) return sizeof(in_addr);
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  name = name.substr(0, name.find('%'));  // certificates have no zones
  return inet_pton(AF_INET6, name.c_str(), address.data()) == 1 ? sizeof(in6_addr) : 0;
}

}  // namespace

std::string normalise_host_name(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string result(name);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

Result<std::string> set_server_name(SSL* ssl, std::string_view name) {
  if (name.find('\0') != std::string_view::npos) return tls_error(TlsErrc::bad_server_name);
  std::string normalised = normalise_host_name(name);
  X509_VERIFY_PARAM* checks = SSL_get0_param(ssl);
  std::array<unsigned char, sizeof(in6_addr)> address{};
  if (const std::size_t size = parse_ip_address(normalised, address); size > 0) {
    // RFC 6066 §3 forbids an address in SNI.
    check_allocated(X509_VERIFY_PARAM_set1_ip(checks, address.data(), size) == 1);
    return normalised;
  }
  if (!is_verifiable_host_name(normalised)) return tls_error(TlsErrc::bad_server_name);
  check_allocated(X509_VERIFY_PARAM_set1_host(checks, normalised.data(), normalised.size()) == 1);
  check_allocated(SSL_set_tlsext_host_name(ssl, normalised.c_str()) == 1);
  return normalised;
}

std::string read_server_name(SSL* ssl) {
  // The name follows the list's length, the name's type and the name's length. OpenSSL checks those later, and refuses
  // a list that holds anything but one host name.
  constexpr std::size_t header = 2 + 1 + 2;
  const unsigned char* extension = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &extension, &size) != 1 || size < header) return {};
  return normalise_host_name({reinterpret_cast<const char*>(extension) + header, size - header});
}

}  // namespace rouse::detail
