#include "tls/error_codes.hpp"

#include <string>

#include "core/never_destroyed.hpp"

namespace rouse {
namespace {

/// An error's value has the cause in this many low bits, and the detail above them.
constexpr int tls_cause_bits = 8;

TlsErrc cause_of(int value) noexcept { return static_cast<TlsErrc>(value & ((1 << tls_cause_bits) - 1)); }
int detail_of(int value) noexcept { return value >> tls_cause_bits; }

bool is_unreadable(TlsErrc cause) noexcept {
  return cause == TlsErrc::chain_unreadable || cause == TlsErrc::key_unreadable || cause == TlsErrc::trusted_unreadable;
}

const char* describe_cause(TlsErrc cause) noexcept {
  switch (cause) {
    case TlsErrc::wrong_name:
      return "the peer's certificate is for another name";
    case TlsErrc::expired:
      return "the peer's certificate has expired";
    case TlsErrc::not_yet_valid:
      return "the peer's certificate is not yet valid";
    case TlsErrc::untrusted:
      return "the peer's certificate is untrusted";
    case TlsErrc::bad_certificate:
      return "the peer's certificate was refused";
    case TlsErrc::no_certificate:
      return "the peer sent no certificate";
    case TlsErrc::peer_alert:
      return "the peer sent a TLS alert";
    case TlsErrc::not_tls:
      return "the peer sent plain text or another protocol, not TLS";
    case TlsErrc::closed_in_handshake:
      return "the peer closed the connection during the TLS handshake";
    case TlsErrc::truncated:
      return "the TLS stream ended without close_notify, and may be truncated";
    case TlsErrc::protocol:
      return "TLS protocol error";
    case TlsErrc::bad_server_name:
      return "the server name is neither a host name nor an IP address";
    case TlsErrc::bad_alpn:
      return "an ALPN protocol's name must have 1 to 255 bytes";
    case TlsErrc::chain_unreadable:
      return "cannot read the certificate_chain file";
    case TlsErrc::key_unreadable:
      return "cannot read the private_key file";
    case TlsErrc::trusted_unreadable:
      return "cannot read the file of trusted certificates";
    case TlsErrc::chain_not_pem:
      return "the certificate_chain file has no PEM certificate, or a damaged one";
    case TlsErrc::key_not_pem:
      return "the private_key file has no PEM private key, or a damaged one";
    case TlsErrc::trusted_not_pem:
      return "the file of trusted certificates has no PEM certificate, or a damaged one";
    case TlsErrc::key_encrypted:
      return "the private key is encrypted: decrypt it with `openssl pkey`";
    case TlsErrc::key_mismatch:
      return "the private key does not match the certificate";
    case TlsErrc::unusable_certificate:
      return "OpenSSL refuses to use the certificate";
  }
  return "unknown TLS error";
}

std::string describe_reason(int reason) {
  const char* text = ERR_reason_error_string(ERR_PACK(ERR_LIB_SSL, 0, reason));
  return text ? text : "reason " + std::to_string(reason);
}

/// Returns nothing where the detail would only repeat the cause.
std::string describe_detail(TlsErrc cause, int detail) {
  if (detail == 0) return {};
  if (is_unreadable(cause)) return std::generic_category().message(detail);
  if (cause == TlsErrc::peer_alert) return describe_reason(SSL_AD_REASON_OFFSET + detail);
  if (cause == TlsErrc::protocol || cause == TlsErrc::unusable_certificate) return describe_reason(detail);
  return X509_verify_cert_error_string(detail);
}

struct TlsCategory final : std::error_category {
  const char* name() const noexcept override { return "tls"; }

  std::string message(int value) const override {
    const std::string detail = describe_detail(cause_of(value), detail_of(value));
    return describe_cause(cause_of(value)) + (detail.empty() ? "" : ": " + detail);
  }

  std::error_condition default_error_condition(int value) const noexcept override { return cause_of(value); }

  using error_category::equivalent;
  bool equivalent(int value, const std::error_condition& condition) const noexcept override {
    if (condition == cause_of(value)) return true;
    return is_unreadable(cause_of(value)) && condition == static_cast<std::errc>(detail_of(value));
  }
};

constinit const detail::NeverDestroyed<TlsCategory> the_tls_category;

std::error_code verification_error(int result) noexcept {
  switch (result) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
      return detail::tls_error(TlsErrc::expired);
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return detail::tls_error(TlsErrc::not_yet_valid);
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return detail::tls_error(TlsErrc::wrong_name, result);
    case X509_V_ERR_CERT_SIGNATURE_FAILURE:
    case X509_V_ERR_CERT_UNTRUSTED:
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
      return detail::tls_error(TlsErrc::untrusted, result);
    default:
      return detail::tls_error(TlsErrc::bad_certificate, result);
  }
}

}  // namespace

const std::error_category& tls_category() noexcept { return the_tls_category.value; }

std::optional<int> tls_alert(std::error_code error) noexcept {
  if (error != TlsErrc::peer_alert) return std::nullopt;
  return detail_of(error.value());
}

std::error_code detail::tls_error(TlsErrc cause, int detail) noexcept {
  return {static_cast<int>(cause) | detail << tls_cause_bits, tls_category()};
}

int detail::take_ssl_reason() noexcept {
  int reason = 0;
  while (const unsigned long entry = ERR_get_error()) {
    if (reason == 0 && ERR_GET_LIB(entry) == ERR_LIB_SSL) reason = ERR_GET_REASON(entry);
  }
  return reason;
}

std::error_code detail::take_ssl_failure(const SSL* ssl) noexcept {
  const int reason = take_ssl_reason();
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED)
    return verification_error(static_cast<int>(SSL_get_verify_result(ssl)));
  if (reason == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) return tls_error(TlsErrc::no_certificate);
  if (const int alert = reason - SSL_AD_REASON_OFFSET; alert >= 0 && alert <= 255) {
    return tls_error(TlsErrc::peer_alert, alert);
  }
  return tls_error(TlsErrc::protocol, reason);
}

}  // namespace rouse
