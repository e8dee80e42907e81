// Makes certificates for tests and benchmarks.
#pragma once

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>

#include <rouse/tls/context.hpp>

namespace rouse::test {

struct CertificateOrder {
  std::string common_name = "test";
  std::string names = "DNS:localhost,IP:127.0.0.1,IP:::1";  ///< The alternative names, which may be empty.
  long starts_in = -3600;                                   ///< In seconds from now.
  long ends_in = 3600;
  std::size_t rsa_bits = 0;  ///< 0 stands for a P-256 key.
  bool is_authority = false;
};

/// A certificate authority, whose files are in a temporary folder for as long as it lives.
class Authority {
 public:
  /// Makes a root, or an intermediate under `parent`.
  explicit Authority(const std::string& name = "root", Authority* parent = nullptr) {
    std::string pattern = std::filesystem::temp_directory_path() / "rouse-tls-XXXXXX";
    require(mkdtemp(pattern.data()) != nullptr);
    folder_ = pattern;
    own_ = make({.common_name = name, .names = "", .is_authority = true}, parent ? &parent->own_ : nullptr);
    file_ = write(pem_of(own_));
    if (parent) chain_ = pem_of(own_) + parent->chain_;
  }
  Authority(const Authority&) = delete;
  Authority& operator=(const Authority&) = delete;
  ~Authority() { std::filesystem::remove_all(folder_); }

  /// The authority's own certificate.
  const std::filesystem::path& file() const noexcept { return file_; }

  TlsCertificate issue(const CertificateOrder& order = {}, const std::string& passphrase = {}) {
    const Identity issued = make(order, &own_);
    const std::string key = printed([&](BIO* out) {
      return PEM_write_bio_PKCS8PrivateKey(out, issued.key.get(), passphrase.empty() ? nullptr : EVP_aes_128_cbc(),
                                           passphrase.data(), static_cast<int>(passphrase.size()), nullptr, nullptr);
    });
    return {write(pem_of(issued) + chain_), write(key)};
  }

  /// Saves `text` as a new file in the folder.
  std::filesystem::path write(const std::string& text) {
    std::filesystem::path path = folder_ / std::to_string(files_++);
    std::ofstream(path) << text;
    return path;
  }

 private:
  struct Identity {
    std::shared_ptr<X509> certificate;
    std::shared_ptr<EVP_PKEY> key;
  };

  static void require(bool has_worked) {
    if (!has_worked) throw std::runtime_error("cannot make a certificate");
  }

  template <class Print>
  static std::string printed(Print print) {
    const std::shared_ptr<BIO> out(BIO_new(BIO_s_mem()), BIO_free);
    require(print(out.get()) == 1);
    char* data = nullptr;
    const long size = BIO_get_mem_data(out.get(), &data);
    return {data, data + size};
  }

  static std::string pem_of(const Identity& identity) {
    return printed([&](BIO* out) { return PEM_write_bio_X509(out, identity.certificate.get()); });
  }

  static Identity make(const CertificateOrder& order, const Identity* issuer) {
    EVP_PKEY* key = order.rsa_bits == 0 ? EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256")
                                        : EVP_PKEY_Q_keygen(nullptr, nullptr, "RSA", order.rsa_bits);
    Identity made{{X509_new(), X509_free}, {key, EVP_PKEY_free}};
    if (!issuer) issuer = &made;
    X509* certificate = made.certificate.get();
    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1);
    X509_gmtime_adj(X509_getm_notBefore(certificate), order.starts_in);
    X509_gmtime_adj(X509_getm_notAfter(certificate), order.ends_in);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(order.common_name.c_str()), -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get()));
    X509_set_pubkey(certificate, key);
    const auto extend = [&](int kind, const char* value) {
      const std::shared_ptr<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, nullptr, kind, value),
                                                      X509_EXTENSION_free);
      require(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
    };
    extend(NID_basic_constraints, order.is_authority ? "critical,CA:TRUE" : "CA:FALSE");
    if (!order.names.empty()) extend(NID_subject_alt_name, order.names.c_str());
    require(X509_sign(certificate, issuer->key.get(), EVP_sha256()) > 0);
    return made;
  }

  std::filesystem::path folder_;
  std::filesystem::path file_;
  Identity own_;
  std::string chain_;  ///< The intermediates that follow each certificate.
  int files_ = 0;
};

}  // namespace rouse::test
