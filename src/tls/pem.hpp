// Reads PEM files. OpenSSL's own loaders are not used, because they ask the terminal for passphrases, and do not tell a
// missing file from a damaged one.
#pragma once

#include <filesystem>

#include <rouse/core/result.hpp>
#include <rouse/tls/errors.hpp>

#include "tls/openssl.hpp"

namespace rouse::detail {

using CertificateList = OpenSslPtr<STACK_OF(X509)>;

/// Gives at least one certificate, or fails with one of the two causes.
Result<CertificateList> read_certificates(const std::filesystem::path& path, TlsErrc if_unreadable, TlsErrc if_not_pem);

Result<OpenSslPtr<EVP_PKEY>> read_private_key(const std::filesystem::path& path);

}  // namespace rouse::detail
