#include "tls/pem.hpp"

#include <openssl/pem.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "tls/error_codes.hpp"

namespace rouse::detail {
namespace {

/// Far more than any bundle of authorities. The limit ends the reading of a file such as /dev/zero.
constexpr std::size_t largest_pem_file = std::size_t{16} << 20;

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { std::fclose(file); }
};

/// Returns the file's text in a BIO that erases its memory, since the text may be a key.
Result<OpenSslPtr<BIO>> read_pem_text(const std::filesystem::path& path, TlsErrc if_unreadable) {
  if (path.native().find('\0') != std::string::npos) return tls_error(if_unreadable, EINVAL);
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "re"));
  if (!file) return tls_error(if_unreadable, errno);

  OpenSslPtr<BIO> text = own_allocated(BIO_new(BIO_s_secmem()));
  std::array<char, 4096> block{};
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  for (std::size_t total = 0; std::feof(file.get()) == 0;) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0) return tls_error(if_unreadable, errno);
    total += count;
    if (total > largest_pem_file) return tls_error(if_unreadable, EFBIG);
    // OpenSSL would skip a block whose first line starts with a byte order mark, which joining two files can put
    // anywhere. A block is all ASCII, so other bytes can become line ends.
    for (char& byte : block) {
      if (static_cast<unsigned char>(byte) > 0x7f || byte == '\0') byte = '\n';
    }
    const int size = static_cast<int>(count);
    check_allocated(BIO_write(text.get(), block.data(), size) == size);
  }
  OPENSSL_cleanse(block.data(), block.size());
  return text;
}

/// OpenSSL's callback for a passphrase. It refuses, and sets the `bool` that it is given.
int refuse_passphrase(char*, int, int, void* was_asked) noexcept {
  *static_cast<bool*>(was_asked) = true;
  return -1;
}

}  // namespace

Result<CertificateList> read_certificates(const std::filesystem::path& path, TlsErrc if_unreadable,
                                          TlsErrc if_not_pem) {
  const Result<OpenSslPtr<BIO>> text = read_pem_text(path, if_unreadable);
  if (!text) return text.error();
  const ErrorQueueGuard guard;
  CertificateList list = own_allocated(sk_X509_new_null());
  bool was_asked = false;
  while (const OpenSslPtr<X509> next{PEM_read_bio_X509_AUX(text->get(), nullptr, refuse_passphrase, &was_asked)}) {
    check_allocated(X509_add_cert(list.get(), next.get(), X509_ADD_FLAG_UP_REF) == 1);
  }
  const unsigned long last = ERR_peek_last_error();
  const bool is_at_end = ERR_GET_LIB(last) == ERR_LIB_PEM && ERR_GET_REASON(last) == PEM_R_NO_START_LINE;
  if (!is_at_end || sk_X509_num(list.get()) == 0) return tls_error(if_not_pem);
  return list;
}

Result<OpenSslPtr<EVP_PKEY>> read_private_key(const std::filesystem::path& path) {
  const Result<OpenSslPtr<BIO>> text = read_pem_text(path, TlsErrc::key_unreadable);
  if (!text) return text.error();
  const ErrorQueueGuard guard;
  bool was_asked = false;
  OpenSslPtr<EVP_PKEY> key(PEM_read_bio_PrivateKey(text->get(), nullptr, refuse_passphrase, &was_asked));
  if (!key) return tls_error(was_asked ? TlsErrc::key_encrypted : TlsErrc::key_not_pem);
  return key;
}

}  // namespace rouse::detail
