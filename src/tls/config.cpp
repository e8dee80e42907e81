#include "tls/config.hpp"

#include <mutex>

#include "tls/engine.hpp"
#include "tls/error_codes.hpp"

namespace rouse::detail {
namespace {

/// RFC 6066 §3 has a server acknowledge a name that it uses, which OpenSSL does only if there is a callback.
int acknowledge_server_name(SSL*, int*, void*) noexcept { return SSL_TLSEXT_ERR_OK; }

}  // namespace

TlsConfig::TlsConfig() : context_(own_allocated(SSL_CTX_new(TLS_method()))), bio_method_(TlsEngine::make_bio_method()) {
  SSL_CTX* context = context_.get();
  // The system's configuration may ask for more.
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  // Without the second mode, each handshake would search the trusted certificates for intermediates of our own.
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  // OpenSSL's own cache has one lock for all threads.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context);
  X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // A trusted certificate ends a chain, even if it is not a root.
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_cert_cb(context, TlsEngine::on_certificate_needed, nullptr);
}

Result<void> TlsConfig::set_up(const TlsServerOptions& options) {
  SSL_CTX* context = context_.get();
  is_server_ = true;
  SSL_CTX_set_client_hello_cb(context, TlsEngine::on_client_hello, nullptr);
  SSL_CTX_set_tlsext_servername_callback(context, acknowledge_server_name);
  SSL_CTX_set_num_tickets(context, 1);
  check_tickets_for_expiry(context);

  if (const Result<void> done = set_alpn(options.alpn); !done) return done;
  if (!alpn_.empty()) SSL_CTX_set_alpn_select_cb(context, choose_protocol, this);

  if (!options.trusted.empty()) {
    if (const Result<void> done = trust(options.trusted); !done) return done;
    const int if_absent = options.client_certificate_is_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | if_absent, nullptr);
  } else if (options.client_certificate_is_optional) {
    throw_usage_error("client_certificate_is_optional needs the option `trusted`, to verify the certificates");
  }

  std::vector<TlsCertificate> files{{options.certificate_chain, options.private_key}};
  files.insert(files.end(), options.more_certificates.begin(), options.more_certificates.end());
  return load_certificates(files);
}

Result<void> TlsConfig::set_up(const TlsClientOptions& options) {
  SSL_CTX* context = context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (options.trusted.empty()) {
    check_allocated(SSL_CTX_set_default_verify_paths(context) == 1);
  } else if (const Result<void> done = trust(options.trusted); !done) {
    return done;
  }

  if (const Result<void> done = set_alpn(options.alpn); !done) return done;
  check_allocated(SSL_CTX_set_alpn_protos(context, alpn_.data(), static_cast<unsigned>(alpn_.size())) == 0);

  if (options.resume_sessions) {
    sessions_ = std::make_unique<SessionCache>();
    SSL_CTX_set_session_cache_mode(context,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL | SSL_SESS_CACHE_NO_AUTO_CLEAR);
    SSL_CTX_sess_set_new_cb(context, TlsEngine::on_new_session);
  }

  if (options.certificate_chain.empty() && options.private_key.empty()) return {};
  return load_certificates({{options.certificate_chain, options.private_key}});
}

Result<void> TlsConfig::load_certificates(const std::vector<TlsCertificate>& files) {
  Result<std::shared_ptr<const CertificateSet>> set = CertificateSet::load(context_.get(), files);
  if (!set) return set.error();
  const std::lock_guard guard(lock_);
  certificates_.swap(*set);
  return {};
}

std::shared_ptr<const CertificateSet> TlsConfig::certificates() const noexcept {
  const std::lock_guard guard(lock_);
  return certificates_;
}

Result<void> TlsConfig::set_alpn(const std::vector<std::string>& protocols) {
  for (const std::string& name : protocols) {
    if (name.empty() || name.size() > 255) return tls_error(TlsErrc::bad_alpn);
    alpn_.push_back(static_cast<unsigned char>(name.size()));
    alpn_.insert(alpn_.end(), name.begin(), name.end());
  }
  return {};
}

Result<void> TlsConfig::trust(const std::filesystem::path& path) {
  const Result<CertificateList> list = read_certificates(path, TlsErrc::trusted_unreadable, TlsErrc::trusted_not_pem);
  if (!list) return list.error();
  for (int index = 0; index < sk_X509_num(list->get()); ++index) {
    X509* authority = sk_X509_value(list->get(), index);
    check_allocated(X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), authority) == 1);
    // A server names its authorities, so that a client with several certificates can choose.
    if (is_server_) check_allocated(SSL_CTX_add_client_CA(context_.get(), authority) == 1);
  }
  return {};
}

int TlsConfig::choose_protocol(SSL*, const unsigned char** chosen, unsigned char* chosen_size,
                               const unsigned char* offered, unsigned offered_size, void* self) noexcept {
  const std::vector<unsigned char>& ours = static_cast<const TlsConfig*>(self)->alpn_;
  unsigned char* match = nullptr;
  const int outcome = SSL_select_next_proto(&match, chosen_size, ours.data(), static_cast<unsigned>(ours.size()),
                                            offered, offered_size);
  *chosen = match;
  // RFC 7301 §3.2 asks for the alert no_application_protocol.
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace rouse::detail
