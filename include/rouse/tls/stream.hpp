#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <rouse/coro/task.hpp>
#include <rouse/detail/tls/calls.hpp>
#include <rouse/io/stream.hpp>
#include <rouse/tls/context.hpp>

struct ssl_st;  // NOLINT(readability-identifier-naming): OpenSSL's SSL

namespace rouse {

/// A stream that TLS can run over. It need not be thread-safe.
template <class S>
concept TlsTransport = Readable<S> && Writable<S>;

namespace detail {

/// The members of `TlsStream` that do not depend on the inner stream's type.
class TlsStreamBase {
 public:
  /// A future of `Result<std::size_t>`: how many bytes were read, or 0 once the peer has sent `close_notify`.
  ///
  /// Errors: `TlsErrc::truncated` for an end without `close_notify`. After an error, each read gives the same error. An
  /// empty buffer throws `UsageError`.
  ///
  /// Cancel safety: a cancelled call has read nothing, and loses no byte.
  ReadSome<TlsRef> read(Buffer buffer ROUSE_LIFETIMEBOUND) const { return {in(), buffer}; }
  /// A future of `Result<void>`, which fills the buffer.
  ///
  /// Errors: `Errc::end_of_stream` if `close_notify` comes first, and those of `read`.
  ///
  /// Cancel safety: the bytes that a cancelled call had read are lost to later calls. A `BufferedReader` keeps them.
  ReadExact<TlsRef> read_exact(Buffer buffer ROUSE_LIFETIMEBOUND) const { return {in(), buffer}; }

  /// A future of `Result<std::size_t>`: how many bytes were written, up to 64 KiB. It ends when the inner stream has
  /// taken and flushed them.
  ///
  /// Errors: `std::errc::broken_pipe` after `shutdown`.
  ///
  /// Cancel safety: a call that is cancelled before it has encrypted anything has no effect. Otherwise its drain gives
  /// the count, which `timeout` returns and `select` discards. The part of those bytes that is still buffered goes out
  /// with the next write, flush, shutdown or read.
  ///
  /// Needs draining: no, but the drain gives the count of the bytes that have been encrypted.
  TlsWrite write(Bytes bytes ROUSE_LIFETIMEBOUND) const { return {out(), bytes}; }
  template <detail::TemporaryBytes R>
  auto write(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write(Bytes(bytes)));
  }
  /// A future of `Result<void>`, which writes all of the bytes. It ends when the inner stream has taken and flushed
  /// them.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: a cancelled call has written an unknown first part of the bytes, possibly all of them. Up to 64 KiB
  /// of that part may still be buffered. Later writes follow that part.
  TlsWriteAll write_all(Bytes bytes ROUSE_LIFETIMEBOUND) const { return {out(), bytes}; }
  template <detail::TemporaryBytes R>
  auto write_all(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(write_all(Bytes(bytes)));
  }
  /// `write_all` for several pieces. Small pieces share a record.
  ///
  /// Errors: as for `write`.
  ///
  /// Cancel safety: as for `write_all`.
  Task<Result<void>> write_all_vectored(std::span<const Bytes> pieces ROUSE_LIFETIMEBOUND) const;

  /// A future of `Result<void>`, which sends what `poll_write` or a cancelled write has left in the buffer.
  ///
  /// Cancel safety: the bytes that were not sent yet stay in the buffer.
  TlsFinish flush() const { return {out(), false}; }
  /// A future of `Result<void>`, which flushes, sends `close_notify` and shuts down the inner stream's writing. It does
  /// not wait for the peer's `close_notify`. This side can still read, and may call `shutdown` again. Later writes fail
  /// with `std::errc::broken_pipe`.
  ///
  /// Cancel safety: writes may fail already. Another `shutdown` does the rest.
  TlsFinish shutdown() const { return {out(), true}; }

  /// The protocol that ALPN has chosen. It is empty if either side has named none.
  std::string alpn() const;
  /// The name that the client asked for, in lower case. On a server it is empty if the client sent no name.
  std::string server_name() const;
  /// The subject of the peer's certificate, such as "CN=alice,O=Example". It is empty if the peer sent no certificate.
  std::string peer_subject() const;
  /// Whether the handshake has resumed an earlier session.
  bool is_resumed() const;
  /// The `SSL`, for what rouse lacks. Use it only while no call on this stream is being polled, and never to read or
  /// write.
  ssl_st* native_handle() const;

  // These functions make the stream `Readable` and `Writable`. `poll_write` sends what the inner stream takes at once,
  // and buffers the rest until the next write, flush, shutdown or read.
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) const;
  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) const;
  Poll<Result<void>> poll_flush(Context& cx) const;
  Poll<Result<void>> poll_shutdown(Context& cx) const;

 protected:
  TlsStreamBase() noexcept = default;

  /// Prepares a client if there is a server name, and otherwise a server. `tcp_socket` is -1 for any other stream.
  Result<void> open(const TlsContext& context, const std::optional<std::string>& server_name, ReaderRef reader,
                    WriterRef writer, int tcp_socket);
  TlsHandshake handshake() const { return TlsHandshake({connection(), "a TLS peer, to finish the handshake"}); }
  /// Throws `UsageError` if the stream is empty.
  const std::shared_ptr<TlsConnection>& connection() const;

 private:
  TlsRef in() const { return {connection(), "a TLS stream, to read"}; }
  TlsRef out() const { return {connection(), "a TLS stream, to write"}; }

  std::shared_ptr<TlsConnection> connection_;
};

}  // namespace detail

/// A TLS connection over the stream `S`, from `tls_accept` or `tls_connect`. One task may read while another writes,
/// flushes or shuts down. Several readers, or several writers, need a `Mutex`: a future throws `UsageError` if another
/// call in its direction is polled before the future has ended.
///
/// The stream may be moved at any time, and a future that outlives it fails with `Errc::closed`. Its destructor sends
/// nothing: unless `shutdown` has been awaited, the peer's read ends with `TlsErrc::truncated`.
///
/// Errors: the inner stream's, and a `TlsErrc` such as `peer_alert` or `protocol` if the connection fails.
template <TlsTransport S>
class TlsStream : public detail::TlsStreamBase {
 public:
  /// Makes an empty stream, whose calls throw `UsageError`.
  TlsStream() noexcept = default;

  /// The inner stream, for its addresses and options. Reading or writing it breaks the connection.
  S& stream() const {
    connection();
    return inner_->stream;
  }

  /// Closes the inner stream, without `close_notify`.
  void close() const
    requires requires(S& inner) { inner.close(); }
  {
    if (inner_) inner_->stream.close();
  }

  /// Not for users.
  static Task<Result<TlsStream>> establish(TlsContext context, S inner, std::optional<std::string> server_name) {
    TlsStream tls;
    tls.inner_ = std::make_unique<Inner>(std::forward<S>(inner));
    Result<void> done = tls.open(context, server_name, tls.inner_->stream, tls.inner_->stream, tls.tcp_socket());
    tls.inner_->connection = tls.connection();
    if (done) done = co_await tls.handshake();
    if (!done) co_return done.error();
    co_return std::move(tls);
  }

 private:
  struct Inner {
    explicit Inner(S&& from) : stream(std::forward<S>(from)) {}
    ~Inner() {
      if (connection) detail::detach_inner_stream(*connection);
    }

    S stream;
    std::shared_ptr<detail::TlsConnection> connection;
  };

  int tcp_socket() const {
    if constexpr (requires(S& inner) {
                    inner.set_no_delay();
                    { inner.native_handle() } -> std::same_as<int>;
                  }) {
      return inner_->stream.native_handle();
    } else {
      return -1;
    }
  }

  std::unique_ptr<Inner> inner_;
};

/// Does the server's side of a handshake. The result owns a stream that is passed as an rvalue, and refers to one that
/// is passed as an lvalue. Put a `timeout` around the call, since a client may stay silent.
///
/// Errors: the stream's, and the causes up to `TlsErrc::protocol`, such as `not_tls` or `no_certificate`. The first
/// poll throws `UsageError` if the context is a client's.
///
/// Cancel safety: a call that is cancelled or fails destroys a stream that it owns. Any other stream is left in the
/// middle of a handshake.
template <TlsTransport S>
Task<Result<TlsStream<S>>> tls_accept(const TlsContext& context, S&& stream) {
  return TlsStream<S>::establish(context, std::forward<S>(stream), std::nullopt);
}

/// Does the client's side of a handshake, and verifies the server's chain and that it is for `server_name`. That is a
/// host name, which is also sent as SNI, or an IP address, with or without brackets. It has no port.
///
/// In TLS 1.3 the client finishes first. So if the server refuses the client's certificate, the first read says so.
///
/// Errors: the stream's, and the causes up to `TlsErrc::bad_server_name`, such as `wrong_name`, `expired` or
/// `untrusted`. The first poll throws `UsageError` if the context is a server's.
///
/// Cancel safety: as for `tls_accept`.
template <TlsTransport S>
Task<Result<TlsStream<S>>> tls_connect(const TlsContext& context, S&& stream, std::string_view server_name) {
  return TlsStream<S>::establish(context, std::forward<S>(stream), std::string(server_name));
}

}  // namespace rouse
