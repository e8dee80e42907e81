#include <rouse/tls/context.hpp>

#include "tls/config.hpp"

namespace rouse {

Result<TlsContext> TlsContext::server(const TlsServerOptions& options) {
  const detail::ErrorQueueGuard guard;
  auto config = std::make_shared<detail::TlsConfig>();
  return config->set_up(options).transform([&] { return TlsContext(config); });
}

Result<TlsContext> TlsContext::client(const TlsClientOptions& options) {
  const detail::ErrorQueueGuard guard;
  auto config = std::make_shared<detail::TlsConfig>();
  return config->set_up(options).transform([&] { return TlsContext(config); });
}

Result<void> TlsContext::replace_certificates(const std::vector<TlsCertificate>& certificates) const {
  if (!config_->is_server()) {
    detail::throw_usage_error("replace_certificates() is for servers: give a client a new TlsContext instead");
  }
  if (certificates.empty()) detail::throw_usage_error("replace_certificates() needs at least one certificate");
  return config_->load_certificates(certificates);
}

ssl_ctx_st* TlsContext::native_handle() const noexcept { return config_->native_handle(); }

}  // namespace rouse
