#pragma once

#include <optional>
#include <system_error>
#include <type_traits>

namespace rouse {

/// The causes of TLS errors, for comparisons such as `result.error() == TlsErrc::expired`. They are error conditions,
/// because an error's `message()` also has the detail that OpenSSL or the system gave. The numbers are stable.
enum class TlsErrc {
  wrong_name = 1,       ///< The peer's certificate is for another host name or IP address.
  expired,              ///< A certificate in the peer's chain has expired.
  not_yet_valid,        ///< A certificate in the peer's chain is not valid yet.
  untrusted,            ///< The peer's chain does not lead to a trusted certificate.
  bad_certificate,      ///< The peer's chain has another fault, such as a wrong purpose or a weak key.
  no_certificate,       ///< The peer sent no certificate. A client always requires one, and a server may.
  peer_alert,           ///< The peer has ended the connection with an alert. `tls_alert` gives its number.
  not_tls,              ///< The peer speaks something else, such as plain HTTP.
  closed_in_handshake,  ///< The stream ended during the handshake.
  truncated,            ///< The stream ended without `close_notify`, so its end may have been cut off.
  protocol,             ///< The two sides have no version, cipher or ALPN protocol in common, or a record is damaged.
  bad_server_name,      ///< The name given to `tls_connect` is neither a host name nor an IP address.
  bad_alpn,             ///< A name in the option `alpn` is empty, or longer than 255 bytes.
  /// The file `certificate_chain` cannot be read. Like the next two, the error also equals the system's error, such as
  /// `std::errc::no_such_file_or_directory`.
  chain_unreadable,
  key_unreadable,        ///< The file `private_key` cannot be read.
  trusted_unreadable,    ///< The file `trusted` cannot be read.
  chain_not_pem,         ///< The file `certificate_chain` has no PEM certificate, or a damaged one.
  key_not_pem,           ///< The file `private_key` has no PEM private key, or a damaged one.
  trusted_not_pem,       ///< The file `trusted` has no PEM certificate, or a damaged one.
  key_encrypted,         ///< The private key needs a passphrase.
  key_mismatch,          ///< The private key does not belong to the chain's first certificate.
  unusable_certificate,  ///< OpenSSL refuses to use our own certificate, for example because its key is too short.
};

/// The category of `TlsErrc` and of TLS errors, whose name is "tls".
const std::error_category& tls_category() noexcept;

/// Lets a `TlsErrc` be compared with a `std::error_code`.
inline std::error_condition make_error_condition(TlsErrc cause) noexcept {
  return {static_cast<int>(cause), tls_category()};
}

/// The number of the peer's alert, as in RFC 8446 §6, if `error` is a `TlsErrc::peer_alert`.
std::optional<int> tls_alert(std::error_code error) noexcept;

}  // namespace rouse

template <>
struct std::is_error_condition_enum<rouse::TlsErrc> : std::true_type {};
