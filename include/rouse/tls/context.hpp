#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <rouse/core/result.hpp>

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's SSL_CTX

namespace rouse {
namespace detail {
class TlsConfig;
class TlsStreamBase;
}  // namespace detail

/// The PEM files of one certificate. Both may be the same file.
struct TlsCertificate {
  std::filesystem::path certificate_chain = {};  ///< The certificate, followed by its intermediates.
  std::filesystem::path private_key = {};        ///< The key, which must not be encrypted.
};

/// The options of `TlsContext::server`.
struct TlsServerOptions {
  /// The default certificate, as in `TlsCertificate`.
  std::filesystem::path certificate_chain = {};
  std::filesystem::path private_key = {};
  /// A client gets the certificate that lists the server name it asks for, or else one with a wildcard for that name,
  /// or else the default. Among equals the first wins, starting with the default.
  std::vector<TlsCertificate> more_certificates = {};
  /// The application protocols, best first. A client that offers only other protocols is refused.
  std::vector<std::string> alpn = {};
  /// A PEM file of authorities. If it is given, each client needs a certificate that one of them has signed.
  std::filesystem::path trusted = {};
  /// Also admits clients that send no certificate. A certificate that is sent must still be valid.
  bool client_certificate_is_optional = false;
};

/// The options of `TlsContext::client`.
struct TlsClientOptions {
  /// A PEM file of the certificates to trust, in place of the system's.
  std::filesystem::path trusted = {};
  /// The client's own certificate, for servers that ask for one.
  std::filesystem::path certificate_chain = {};
  std::filesystem::path private_key = {};
  /// The application protocols to offer, best first.
  std::vector<std::string> alpn = {};
  /// Remembers the latest session for each server name, which makes the next handshake cheaper.
  bool resume_sessions = true;
};

/// The certificates and settings that connections share. Any number of threads and runtimes may use a context at once.
/// Copies refer to the same context, and each connection keeps it alive.
///
/// The calls that load files block the calling thread, and need no runtime.
class TlsContext {
 public:
  /// Loads a server's certificates, and makes a context for `tls_accept`.
  ///
  /// Errors: `TlsErrc::bad_alpn`, and the causes from `TlsErrc::chain_unreadable` on, which name the file at fault.
  /// Throws `UsageError` for `client_certificate_is_optional` without `trusted`.
  static Result<TlsContext> server(const TlsServerOptions& options);
  /// Makes a context for `tls_connect`. Without options, it trusts the system's authorities.
  ///
  /// Errors: `TlsErrc::bad_alpn`, and the causes from `TlsErrc::chain_unreadable` on, which name the file at fault.
  static Result<TlsContext> client(const TlsClientOptions& options);
  // A default argument would be miscompiled by g++ 12 inside a `co_await`.
  static Result<TlsContext> client() { return client({}); }

  // A move copies, so that no context is ever empty.
  TlsContext(const TlsContext&) = default;
  TlsContext& operator=(const TlsContext&) = default;

  /// Replaces all of a server's certificates at once, for the handshakes that follow. The first is the default. After
  /// an error the old certificates stay. Connections and sessions are kept.
  ///
  /// Errors: those that `server` has for certificates and keys. Throws `UsageError` for a client's context, or for an
  /// empty list.
  Result<void> replace_certificates(const std::vector<TlsCertificate>& certificates) const;

  /// The `SSL_CTX`, for settings that rouse lacks. Change it only before the first connection. A server needs its
  /// ClientHello, certificate and ticket callbacks, so leave those in place.
  ssl_ctx_st* native_handle() const noexcept;

 private:
  friend class detail::TlsStreamBase;

  explicit TlsContext(std::shared_ptr<detail::TlsConfig> config) noexcept : config_(std::move(config)) {}

  std::shared_ptr<detail::TlsConfig> config_;
};

}  // namespace rouse
