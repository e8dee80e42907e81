// TLS connections in memory, which a test polls by hand.
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include <rouse/rouse.hpp>
#include <rouse/tls.hpp>

#include "authority.hpp"
#include "support/loopback.hpp"
#include "support/support.hpp"

namespace rouse::test {

/// The bytes on their way in one direction. Like a socket, it keeps one waker for each end.
struct Wire {
  void set_capacity(std::size_t bytes) {
    capacity = bytes;
    writer.wake();
  }
  void set_readable(std::size_t bytes) {
    readable = bytes;
    reader.wake();
  }

  std::string unread;
  std::size_t capacity = SIZE_MAX;
  std::size_t readable = SIZE_MAX;  ///< How many more bytes the reader may take.
  bool has_ended = false;
  bool throws = false;
  std::error_code write_error;
  Waker reader;
  Waker writer;
};

struct WireEnd {
  Poll<Result<std::size_t>> poll_read(Context& cx, std::span<std::byte> buffer) const {
    if (in->throws) throw std::runtime_error("the wire throws");
    const std::size_t count = std::min({buffer.size(), in->unread.size(), in->readable});
    if (count == 0 && !(in->has_ended && in->unread.empty())) {
      in->reader = cx.waker();
      return pending;
    }
    std::memcpy(buffer.data(), in->unread.data(), count);
    in->unread.erase(0, count);
    in->readable -= count;
    in->writer.wake();
    return Result<std::size_t>(count);
  }

  Poll<Result<std::size_t>> poll_write(Context& cx, std::span<const std::byte> bytes) const {
    if (out->write_error) return Result<std::size_t>(out->write_error);
    if (out->unread.size() >= out->capacity) {
      out->writer = cx.waker();
      return pending;
    }
    const std::size_t count = std::min(bytes.size(), out->capacity - out->unread.size());
    out->unread.append(reinterpret_cast<const char*>(bytes.data()), count);
    out->reader.wake();
    return Result<std::size_t>(count);
  }

  Poll<Result<void>> poll_flush(Context&) const { return Result<void>(); }
  Poll<Result<void>> poll_shutdown(Context&) const {
    out->has_ended = true;
    out->reader.wake();
    return Result<void>();
  }

  Wire* in;
  Wire* out;
};

/// Returns the result of a future that must not have to wait.
template <class F>
OutputOf<F> at_once(F future) {
  Poll<OutputOf<F>> answer = Poller().poll(future);
  REQUIRE(answer.is_ready());
  return answer.take();
}

/// Reads until the stream has to wait, ends or fails.
inline std::string read_available(const TlsStream<WireEnd>& stream) {
  std::string text;
  for (std::array<char, 5000> buffer{};;) {
    auto reading = stream.read(buffer);
    Poll<Result<std::size_t>> answer = Poller().poll(reading);
    const std::size_t count = answer.is_ready() ? answer.take().value_or(0) : 0;
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
}

inline Result<std::size_t> read_now(const TlsStream<WireEnd>& stream) {
  std::array<char, 100> buffer{};
  return at_once(stream.read(buffer));
}

/// Both ends of a connection, after as much of the handshake as they could do.
struct TlsPair {
  TlsPair(const TlsContext& server_context, const TlsContext& client_context, std::string_view name = "localhost") {
    auto accepting = tls_accept(server_context, WireEnd{&to_server, &to_client});
    auto connecting = tls_connect(client_context, WireEnd{&to_client, &to_server}, name);
    bool has_accepted = false;
    bool has_connected = false;
    for (int flight = 0; flight < 4; ++flight) {
      has_connected = has_connected || step(connecting, client, client_error);
      has_accepted = has_accepted || step(accepting, server, server_error);
    }
    is_established = has_accepted && has_connected && !server_error && !client_error;
  }

  /// Sends some bytes each way, which also gives the client its ticket.
  void converse() const {
    REQUIRE(is_established);
    REQUIRE(at_once(client.write_all("ping")));
    REQUIRE(read_available(server) == "ping");
    REQUIRE(at_once(server.write_all("pong")));
    REQUIRE(read_available(client) == "pong");
  }

  Wire to_server;
  Wire to_client;
  TlsStream<WireEnd> server;
  TlsStream<WireEnd> client;
  std::error_code server_error;
  std::error_code client_error;
  bool is_established = false;

 private:
  static bool step(Task<Result<TlsStream<WireEnd>>>& handshake, TlsStream<WireEnd>& stream, std::error_code& error) {
    auto answer = Poller().poll(handshake);
    if (answer.is_pending()) return false;
    error = answer.ready_value().error();
    if (!error) stream = *answer.take();
    return true;
  }
};

inline TlsContext server_with(const TlsCertificate& certificate, TlsServerOptions options = {}) {
  options.certificate_chain = certificate.certificate_chain;
  options.private_key = certificate.private_key;
  return *TlsContext::server(options);
}

/// An authority, a server that it has certified for localhost, and a client that trusts it.
struct TlsWorld {
  Authority authority;
  TlsCertificate certificate = authority.issue();
  TlsContext server = server_with(certificate);
  TlsContext client = *TlsContext::client({.trusted = authority.file()});

  TlsContext client_with(const TlsCertificate& own) const {
    return *TlsContext::client(
        {.trusted = authority.file(), .certificate_chain = own.certificate_chain, .private_key = own.private_key});
  }
};

template <class Test>
void in_each_version(Test test) {
  for (const int version : {TLS1_2_VERSION, TLS1_3_VERSION}) {
    CAPTURE(version);
    const auto limit = [&](const TlsContext& context) {
      SSL_CTX_set_max_proto_version(context.native_handle(), version);
      return context;
    };
    test(limit);
  }
}

inline void check_error(std::error_code error, TlsErrc cause, std::string_view text) {
  const std::string message = error.message();
  CAPTURE(message);
  CHECK((error == cause));
  CHECK(message.find(text) != std::string::npos);
  CHECK(ERR_peek_error() == 0);
}

}  // namespace rouse::test
