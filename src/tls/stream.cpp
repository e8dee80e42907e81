#include <rouse/tls/stream.hpp>

#include <rouse/io/buffered_writer.hpp>

#include "tls/config.hpp"
#include "tls/connection.hpp"

namespace rouse::detail {
namespace {

Task<Result<void>> write_tls_pieces(TlsRef stream, std::span<const Bytes> pieces) {
  BufferedWriter writer(stream, SSL3_RT_MAX_PLAIN_LENGTH);
  for (const Bytes& piece : pieces) {
    const Result<void> written = co_await writer.write_all(piece);
    if (!written) co_return written;
  }
  co_return co_await writer.flush();
}

}  // namespace

Poll<Result<void>> TlsRef::poll_handshake(Context& cx) const { return connection_->poll_handshake(cx); }

Poll<Result<std::size_t>> TlsRef::poll_read(Context& cx, std::span<std::byte> buffer) {
  return connection_->poll_read(cx, buffer, &turn_);
}

Poll<Result<std::size_t>> TlsRef::poll_write(Context& cx, std::span<const std::byte> bytes) {
  return connection_->poll_write(cx, bytes, &turn_);
}

Poll<Result<void>> TlsRef::poll_flush(Context& cx) { return connection_->poll_flush(cx, &turn_); }

Poll<Result<void>> TlsRef::poll_shutdown(Context& cx) { return connection_->poll_shutdown(cx, &turn_); }

Poll<Result<std::size_t>> TlsWrite::poll(Context& cx) {
  if (!taken_) {
    Poll<Result<std::size_t>> written = stream_.poll_write(cx, bytes_);
    if (written.is_pending() || !written.ready_value()) return written;
    taken_ = *written.take();
  }
  Poll<Result<void>> flushed = stream_.poll_flush(cx);
  if (flushed.is_pending()) return pending;
  return flushed.take().transform([&] { return *taken_; });
}

Drain<Result<std::size_t>> TlsWrite::poll_cancel(Context&) const {
  if (taken_.value_or(0) == 0) return std::nullopt;
  return ready_with_some<Result<std::size_t>>(*taken_);
}

Poll<Result<void>> poll_write_and_flush(TlsRef& stream, Context& cx, std::span<const std::byte>& rest) {
  Poll<Result<void>> written = poll_write_all(stream, cx, rest);
  if (written.is_pending() || !written.ready_value()) return written;
  return stream.poll_flush(cx);
}

void detach_inner_stream(TlsConnection& connection) noexcept { connection.detach(); }

Poll<Result<std::size_t>> TlsStreamBase::poll_read(Context& cx, std::span<std::byte> buffer) const {
  return connection()->poll_read(cx, buffer);
}

Poll<Result<std::size_t>> TlsStreamBase::poll_write(Context& cx, std::span<const std::byte> bytes) const {
  return connection()->poll_write(cx, bytes);
}

Poll<Result<void>> TlsStreamBase::poll_flush(Context& cx) const { return connection()->poll_flush(cx); }

Poll<Result<void>> TlsStreamBase::poll_shutdown(Context& cx) const { return connection()->poll_shutdown(cx); }

Result<void> TlsStreamBase::open(const TlsContext& context, const std::optional<std::string>& server_name,
                                 ReaderRef reader, WriterRef writer, int tcp_socket) {
  if (context.config_->is_server() == server_name.has_value()) {
    throw_usage_error(server_name ? "tls_connect() needs a context from TlsContext::client"
                                  : "tls_accept() needs a context from TlsContext::server");
  }
  connection_ = std::make_shared<TlsConnection>(context.config_, reader, writer, tcp_socket);
  if (!server_name) return {};
  return connection_->with_engine([&](TlsEngine& engine) { return engine.connect_to(*server_name); });
}

const std::shared_ptr<TlsConnection>& TlsStreamBase::connection() const {
  if (!connection_) throw_usage_error("this TlsStream is empty: it was moved from, or never connected");
  return connection_;
}

Task<Result<void>> TlsStreamBase::write_all_vectored(std::span<const Bytes> pieces) const {
  return write_tls_pieces(out(), pieces);
}

std::string TlsStreamBase::alpn() const {
  return connection()->with_engine([](const TlsEngine& engine) {
    const unsigned char* name = nullptr;
    unsigned size = 0;
    SSL_get0_alpn_selected(engine.ssl(), &name, &size);
    return std::string(name, name + size);
  });
}

std::string TlsStreamBase::server_name() const {
  return connection()->with_engine([](const TlsEngine& engine) { return engine.server_name(); });
}

std::string TlsStreamBase::peer_subject() const {
  return connection()->with_engine([](const TlsEngine& engine) {
    const X509* peer = SSL_get0_peer_certificate(engine.ssl());
    if (peer == nullptr) return std::string();
    const ErrorQueueGuard guard;
    const OpenSslPtr<BIO> text = own_allocated(BIO_new(BIO_s_mem()));
    check_allocated(X509_NAME_print_ex(text.get(), X509_get_subject_name(peer), 0, XN_FLAG_RFC2253) >= 0);
    char* data = nullptr;
    const long size = BIO_get_mem_data(text.get(), &data);
    return std::string(data, data + size);
  });
}

bool TlsStreamBase::is_resumed() const {
  return connection()->with_engine([](const TlsEngine& engine) { return SSL_session_reused(engine.ssl()) == 1; });
}

ssl_st* TlsStreamBase::native_handle() const {
  return connection()->with_engine([](const TlsEngine& engine) { return engine.ssl(); });
}

}  // namespace rouse::detail
