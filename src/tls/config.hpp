// What a `TlsContext` and its connections share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <rouse/detail/core/spin_lock.hpp>
#include <rouse/tls/context.hpp>

#include "tls/certificates.hpp"
#include "tls/sessions.hpp"

namespace rouse::detail {

/// Any thread may use a config once it is set up. There is one `SSL_CTX` for the config's whole life, and certificates
/// are given to each connection instead. So replacing them keeps the ticket keys and the user's own settings.
class TlsConfig {
 public:
  TlsConfig();

  Result<void> set_up(const TlsServerOptions& options);
  Result<void> set_up(const TlsClientOptions& options);
  Result<void> load_certificates(const std::vector<TlsCertificate>& files);

  bool is_server() const noexcept { return is_server_; }
  SSL_CTX* native_handle() const noexcept { return context_.get(); }
  const BIO_METHOD* bio_method() const noexcept { return bio_method_.get(); }
  /// Null for a client without a certificate.
  std::shared_ptr<const CertificateSet> certificates() const noexcept;
  /// Null for a server, and for a client that does not resume sessions.
  SessionCache* sessions() const noexcept { return sessions_.get(); }

 private:
  Result<void> set_alpn(const std::vector<std::string>& protocols);
  Result<void> trust(const std::filesystem::path& path);

  static int choose_protocol(SSL* ssl, const unsigned char** chosen, unsigned char* chosen_size,
                             const unsigned char* offered, unsigned offered_size, void* self) noexcept;

  OpenSslPtr<SSL_CTX> context_;
  OpenSslPtr<BIO_METHOD> bio_method_;
  bool is_server_ = false;
  std::vector<unsigned char> alpn_;  ///< Each name follows its length, as on the wire.
  std::unique_ptr<SessionCache> sessions_;

  /// Guards the pointer `certificates_`, which a full handshake copies once.
  mutable SpinLock lock_;
  std::shared_ptr<const CertificateSet> certificates_;
};

}  // namespace rouse::detail
