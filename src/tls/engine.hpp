// One connection's TLS protocol, without I/O: OpenSSL reads records from one queue, and writes records to another.
//
// OpenSSL's writes never block, since the output queue grows. That matters, because a blocked `SSL_write` has to be
// repeated with the same bytes, so it could not be cancelled. Back-pressure is the caller's job.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <rouse/core/result.hpp>

#include "tls/byte_queue.hpp"
#include "tls/openssl.hpp"

namespace rouse::detail {

class TlsConfig;

/// An engine is for one thread at a time. After an error, only its `output` is of use: that may end with an alert.
class TlsEngine {
 public:
  struct Decrypted {
    std::size_t count = 0;
    /// What has followed the `count` bytes.
    Result<void> status = {};
  };

  explicit TlsEngine(std::shared_ptr<TlsConfig> config);
  TlsEngine(const TlsEngine&) = delete;
  TlsEngine& operator=(const TlsEngine&) = delete;
  ~TlsEngine();

  /// A client calls this before its handshake.
  Result<void> connect_to(std::string_view server_name);

  /// True during the first handshake, and also while a later handshake message has arrived only in part. Nothing can be
  /// encrypted meanwhile.
  bool is_in_handshake() const noexcept { return SSL_in_init(ssl_.get()) == 1; }
  /// Goes on with the handshake, until it is over or `input` is empty.
  Result<void> advance_handshake();
  /// Decrypts until `buffer` is full, `input` is empty, or the peer has closed.
  Decrypted decrypt(std::span<std::byte> buffer);
  bool has_peer_closed() const noexcept { return has_peer_closed_; }
  /// Encrypts all of the bytes. If it throws, it has encrypted none.
  Result<void> encrypt(std::span<const std::byte> bytes);
  Result<void> write_close_notify();

  /// Frees OpenSSL's record buffers, unless they hold part of a record.
  void release_buffers() const noexcept;

  SSL* ssl() const noexcept { return ssl_.get(); }
  const std::string& server_name() const noexcept { return server_name_; }

  // These are for `TlsConfig` to give to OpenSSL.
  static OpenSslPtr<BIO_METHOD> make_bio_method();
  static int on_client_hello(SSL* ssl, int* alert, void*) noexcept;
  static int on_certificate_needed(SSL* ssl, void*) noexcept;
  static int on_new_session(SSL* ssl, SSL_SESSION* session) noexcept;

  ByteQueue input;
  ByteQueue output;

 private:
  static TlsEngine& of(BIO* bio) noexcept { return *static_cast<TlsEngine*>(BIO_get_data(bio)); }
  static int read_input(BIO* bio, char* buffer, std::size_t size, std::size_t* count) noexcept;
  static int write_output(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) noexcept;

  /// Runs the body of a callback, which no exception may leave. Returns false if the body does, or runs out of memory.
  template <class Body>
  bool run_callback(Body body) noexcept;
  /// Interprets the return value of a call that has not succeeded. Needing input and `close_notify` are no errors.
  Result<void> interpret(int returned);

  std::shared_ptr<TlsConfig> config_;
  std::string server_name_;
  bool has_peer_closed_ = false;
  bool is_out_of_memory_ = false;
  OpenSslPtr<SSL> ssl_;
};

}  // namespace rouse::detail
