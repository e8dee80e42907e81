#include "tls/engine.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include <rouse/sim/simulate.hpp>

#include "tls/config.hpp"
#include "tls/error_codes.hpp"
#include "tls/server_name.hpp"

namespace rouse::detail {
namespace {

/// The most that a record adds to its plain text, with OpenSSL's own ciphers.
constexpr std::size_t record_overhead = SSL3_RT_HEADER_LENGTH + SSL3_RT_SEND_MAX_ENCRYPTED_OVERHEAD;

/// The length of an ECDSA signature depends on OpenSSL's random numbers, and the length of a record steers a
/// simulation. Padding hides the difference, since no such signature comes near this size.
std::size_t pad_handshake_record(SSL*, int type, std::size_t length, void*) noexcept {
  constexpr std::size_t padded_length = 256;
  return type == SSL3_RT_HANDSHAKE && length < padded_length ? padded_length - length : 0;
}

long control_bio(BIO*, int command, long, void*) noexcept { return command == BIO_CTRL_FLUSH ? 1 : 0; }

}  // namespace

TlsEngine::TlsEngine(std::shared_ptr<TlsConfig> config) : config_(std::move(config)) {
  const ErrorQueueGuard guard;
  ssl_ = own_allocated(SSL_new(config_->native_handle()));
  BIO* bio = own_allocated(BIO_new(config_->bio_method())).release();
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl(), bio, bio);
  if (config_->is_server()) {
    SSL_set_accept_state(ssl());
  } else {
    SSL_set_connect_state(ssl());
  }
  if (simulation_seed()) {
    SSL_set_record_padding_callback(ssl(), pad_handshake_record);
    SSL_set_num_tickets(ssl(), 0);  // a ticket's length varies too
  }
}

// Unless the connection counts as shut down, OpenSSL takes the context's lock to remove the session from its cache.
TlsEngine::~TlsEngine() { SSL_set_shutdown(ssl(), SSL_SENT_SHUTDOWN); }

Result<void> TlsEngine::connect_to(std::string_view server_name) {
  const ErrorQueueGuard guard;
  Result<std::string> normalised = set_server_name(ssl(), server_name);
  if (!normalised) return normalised.error();
  server_name_ = *std::move(normalised);
  // A simulation must not depend on the runs that came before it.
  if (config_->sessions() != nullptr && !simulation_seed()) config_->sessions()->offer(server_name_, ssl());
  return {};
}

Result<void> TlsEngine::advance_handshake() {
  const ErrorQueueGuard guard;
  const int returned = SSL_do_handshake(ssl());
  if (returned == 1) {
    // OpenSSL ignores SSL_VERIFY_PEER with an anonymous cipher, which the system's configuration may allow.
    if (config_->is_server() || SSL_get0_peer_certificate(ssl()) != nullptr) return {};
    if (config_->sessions()) config_->sessions()->forget(server_name_);
    return tls_error(TlsErrc::no_certificate);
  }
  const Result<void> status = interpret(returned);
  if (status && has_peer_closed_) return tls_error(TlsErrc::closed_in_handshake);
  return status;
}

TlsEngine::Decrypted TlsEngine::decrypt(std::span<std::byte> buffer) {
  const auto has_input = [&] { return !input.empty() || SSL_has_pending(ssl()) == 1; };
  if (has_peer_closed_ || !has_input()) return {};
  const ErrorQueueGuard guard;
  std::size_t total = 0;
  do {
    std::size_t count = 0;
    if (SSL_read_ex(ssl(), buffer.data() + total, buffer.size() - total, &count) != 1) return {total, interpret(0)};
    total += count;
  } while (total < buffer.size() && has_input());
  return {total};
}

Result<void> TlsEngine::encrypt(std::span<const std::byte> bytes) {
  output.reserve(bytes.size() + (bytes.size() / SSL3_RT_MAX_PLAIN_LENGTH + 1) * record_overhead);
  const ErrorQueueGuard guard;
  while (!bytes.empty()) {
    std::size_t count = 0;
    if (SSL_write_ex(ssl(), bytes.data(), bytes.size(), &count) != 1) {
      const Result<void> status = interpret(0);
      return status ? tls_error(TlsErrc::protocol) : status;
    }
    bytes = bytes.subspan(count);  // a user may have enabled partial writes
  }
  return {};
}

Result<void> TlsEngine::write_close_notify() {
  output.reserve(record_overhead);
  const ErrorQueueGuard guard;
  const int returned = SSL_shutdown(ssl());
  return returned >= 0 ? Result<void>() : interpret(returned);
}

void TlsEngine::release_buffers() const noexcept {
  // Before version 3.0.14, OpenSSL does not make these checks itself. "RH" means that it waits for a record's header.
  if (SSL_has_pending(ssl()) == 0 && std::strcmp(SSL_rstate_string(ssl()), "RH") == 0) SSL_free_buffers(ssl());
}

Result<void> TlsEngine::interpret(int returned) {
  if (is_out_of_memory_) return std::errc::not_enough_memory;
  const int outcome = SSL_get_error(ssl(), returned);
  if (outcome == SSL_ERROR_WANT_READ) return {};
  if (outcome == SSL_ERROR_ZERO_RETURN) {
    has_peer_closed_ = true;
    return {};
  }
  if (config_->sessions()) config_->sessions()->forget(server_name_);
  return take_ssl_failure(ssl());
}

template <class Body>
bool TlsEngine::run_callback(Body body) noexcept {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    is_out_of_memory_ = true;
    return false;
  }
}

OpenSslPtr<BIO_METHOD> TlsEngine::make_bio_method() {
  OpenSslPtr<BIO_METHOD> method = own_allocated(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "rouse"));
  BIO_meth_set_read_ex(method.get(), read_input);
  BIO_meth_set_write_ex(method.get(), write_output);
  BIO_meth_set_ctrl(method.get(), control_bio);
  return method;
}

int TlsEngine::read_input(BIO* bio, char* buffer, std::size_t size, std::size_t* count) noexcept {
  ByteQueue& input = of(bio).input;
  BIO_clear_retry_flags(bio);
  *count = std::min(size, input.size());
  if (*count == 0) {
    BIO_set_retry_read(bio);
    return 0;
  }
  std::memcpy(buffer, input.bytes().data(), *count);
  input.consume(*count);
  return 1;
}

int TlsEngine::write_output(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) noexcept {
  TlsEngine& engine = of(bio);
  BIO_clear_retry_flags(bio);
  const bool is_written = engine.run_callback([&] {
    std::copy_n(reinterpret_cast<const std::byte*>(bytes), size, engine.output.reserve(size).begin());
    engine.output.commit(size);
    return true;
  });
  *count = is_written ? size : 0;
  return is_written ? 1 : 0;
}

int TlsEngine::on_client_hello(SSL* ssl, int* alert, void*) noexcept {
  TlsEngine& engine = of(SSL_get_rbio(ssl));
  const bool is_bound = engine.run_callback([&] {
    engine.server_name_ = read_server_name(ssl);
    return bind_sessions_to_name(ssl, engine.server_name_);
  });
  if (is_bound) return SSL_CLIENT_HELLO_SUCCESS;
  *alert = SSL_AD_INTERNAL_ERROR;
  return SSL_CLIENT_HELLO_ERROR;
}

int TlsEngine::on_certificate_needed(SSL* ssl, void*) noexcept {
  TlsEngine& engine = of(SSL_get_rbio(ssl));
  const std::shared_ptr<const CertificateSet> certificates = engine.config_->certificates();
  return engine.run_callback([&] { return !certificates || certificates->use_for(ssl, engine.server_name_); }) ? 1 : 0;
}

int TlsEngine::on_new_session(SSL* ssl, SSL_SESSION* session) noexcept {
  const TlsEngine& engine = of(SSL_get_rbio(ssl));
  try {
    if (SSL_SESSION_is_resumable(session) == 1) engine.config_->sessions()->store(engine.server_name_, session);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next handshake is a full one
  }
  return 0;  // the cache has kept a copy, and no reference
}

}  // namespace rouse::detail
