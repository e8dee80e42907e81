#include "tls/certificates.hpp"

#include <utility>

#include "tls/error_codes.hpp"
#include "tls/server_name.hpp"

namespace rouse::detail {
namespace {

/// As in OpenSSL's verification, the common name counts only if the certificate lists no DNS name.
std::vector<std::string> host_names_of(const X509* certificate) {
  std::vector<std::string> names;
  const auto add = [&](const ASN1_STRING* name) {
    const auto* text = reinterpret_cast<const char*>(ASN1_STRING_get0_data(name));
    names.push_back(normalise_host_name({text, static_cast<std::size_t>(ASN1_STRING_length(name))}));
  };
  const OpenSslPtr<GENERAL_NAMES> listed(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int index = 0; index < sk_GENERAL_NAME_num(listed.get()); ++index) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(listed.get(), index);
    if (name->type == GEN_DNS) add(name->d.dNSName);
  }
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int common_name = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  if (names.empty() && common_name >= 0) add(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, common_name)));
  return names;
}

}  // namespace

bool CertificateSet::Entry::use(SSL* ssl) const noexcept {
  return SSL_use_cert_and_key(ssl, leaf.get(), key.get(), intermediates.get(), 1) == 1;
}

Result<std::shared_ptr<const CertificateSet>> CertificateSet::load(SSL_CTX* context,
                                                                   const std::vector<TlsCertificate>& files) {
  auto set = std::make_shared<CertificateSet>();
  for (const TlsCertificate& next : files) {
    if (const Result<void> added = set->add(context, next); !added) return added.error();
  }
  return set;
}

Result<void> CertificateSet::add(SSL_CTX* context, const TlsCertificate& files) {
  Result<CertificateList> chain =
      read_certificates(files.certificate_chain, TlsErrc::chain_unreadable, TlsErrc::chain_not_pem);
  if (!chain) return chain.error();
  Result<OpenSslPtr<EVP_PKEY>> key = read_private_key(files.private_key);
  if (!key) return key.error();
  Entry entry{OpenSslPtr<X509>(sk_X509_shift(chain->get())), *std::move(chain), *std::move(key)};

  const ErrorQueueGuard guard;
  if (X509_check_private_key(entry.leaf.get(), entry.key.get()) != 1) return tls_error(TlsErrc::key_mismatch);
  // A trial finds now what would otherwise fail every handshake.
  if (!entry.use(own_allocated(SSL_new(context)).get())) {
    return tls_error(TlsErrc::unusable_certificate, take_ssl_reason());
  }
  for (std::string& name : host_names_of(entry.leaf.get())) by_name_.try_emplace(std::move(name), entries_.size());
  entries_.push_back(std::move(entry));
  return {};
}

bool CertificateSet::use_for(SSL* ssl, const std::string& server_name) const {
  auto found = by_name_.find(server_name);
  if (const std::size_t dot = server_name.find('.'); found == by_name_.end() && dot != std::string::npos) {
    found = by_name_.find('*' + server_name.substr(dot));
  }
  return entries_[found == by_name_.end() ? 0 : found->second].use(ssl);
}

}  // namespace rouse::detail
