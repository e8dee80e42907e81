// Ownership of OpenSSL's objects, and care of its error queue.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <memory>
#include <new>

namespace rouse::detail {

struct OpenSslFree {
  void operator()(BIO* object) const noexcept { BIO_free(object); }
  void operator()(BIO_METHOD* object) const noexcept { BIO_meth_free(object); }
  void operator()(EVP_PKEY* object) const noexcept { EVP_PKEY_free(object); }
  void operator()(GENERAL_NAMES* object) const noexcept { GENERAL_NAMES_free(object); }
  void operator()(SSL* object) const noexcept { SSL_free(object); }
  void operator()(SSL_CTX* object) const noexcept { SSL_CTX_free(object); }
  void operator()(SSL_SESSION* object) const noexcept { SSL_SESSION_free(object); }
  void operator()(STACK_OF(X509) * object) const noexcept { sk_X509_pop_free(object, X509_free); }
  void operator()(X509* object) const noexcept { X509_free(object); }
};

template <class T>
using OpenSslPtr = std::unique_ptr<T, OpenSslFree>;

/// Checks a call that fails only for lack of memory.
inline void check_allocated(bool has_succeeded) {
  if (!has_succeeded) throw std::bad_alloc();
}

template <class T>
OpenSslPtr<T> own_allocated(T* object) {
  check_allocated(object != nullptr);
  return OpenSslPtr<T>(object);
}

/// Empties the thread's error queue at the start and at the end of a scope. A stale entry would make `SSL_get_error`
/// report a failure where there is none, here or in another library that runs on this thread.
class ErrorQueueGuard {
 public:
  ErrorQueueGuard() noexcept { clear(); }
  ErrorQueueGuard(const ErrorQueueGuard&) = delete;
  ErrorQueueGuard& operator=(const ErrorQueueGuard&) = delete;
  ~ErrorQueueGuard() { clear(); }

 private:
  // Looking is much cheaper than clearing.
  static void clear() noexcept {
    if (ERR_peek_error() != 0) ERR_clear_error();
  }
};

}  // namespace rouse::detail
