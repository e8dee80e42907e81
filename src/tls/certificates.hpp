// Our own certificates, and the choice among them by server name.
#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include <rouse/tls/context.hpp>

#include "tls/pem.hpp"

namespace rouse::detail {

/// A set never changes once it is loaded, so any number of threads may use it.
class CertificateSet {
 public:
  /// Checks each certificate against its key, and against the security level of `context`. `files` is not empty.
  static Result<std::shared_ptr<const CertificateSet>> load(SSL_CTX* context, const std::vector<TlsCertificate>& files);

  /// Gives `ssl` the certificate for the normalised name, or else the first. Returns false if OpenSSL refuses it.
  bool use_for(SSL* ssl, const std::string& server_name) const;

 private:
  struct Entry {
    bool use(SSL* ssl) const noexcept;

    OpenSslPtr<X509> leaf;
    CertificateList intermediates;
    OpenSslPtr<EVP_PKEY> key;
  };

  Result<void> add(SSL_CTX* context, const TlsCertificate& files);

  std::vector<Entry> entries_;
  /// The index in `entries_` for each name that a certificate lists, such as "example.org" or "*.example.org".
  std::unordered_map<std::string, std::size_t> by_name_;
};

}  // namespace rouse::detail
