#pragma once

#include <chrono>
#include <concepts>
#include <optional>
#include <utility>

#include <rouse/detail/core/closure_guard.hpp>
#include <rouse/io/address.hpp>
#include <rouse/io/socket_setup.hpp>
#include <rouse/io/stream_socket.hpp>

namespace rouse {

/// The timing of TCP keep-alive: when an idle connection is probed, and after how many probes it is given up.
struct KeepAlive {
  std::chrono::seconds idle{60};
  std::chrono::seconds interval{10};
  int probes = 6;
};

// This struct must stay trivially copyable, or g++ 12 would miscompile one that is written inside a `co_await`.
/// The options of `TcpStream::connect_with`.
struct ConnectOptions {
  /// The address to connect from, where port 0 stands for any free port. Only addresses of the same family are tried.
  std::optional<SocketAddress> local_address = {};
  /// `SO_SNDBUF` and `SO_RCVBUF`, in bytes. The kernel caps them at `net.core.wmem_max` and `rmem_max`, and doubles
  /// them. With 0 the kernel picks a size, and for TCP adapts it to the connection.
  int send_buffer_size = 0;
  int recv_buffer_size = 0;
};

/// A TCP connection.
class TcpStream : public StreamSocket {
 public:
  using StreamSocket::StreamSocket;

  /// Opens a connection. Several addresses race, as RFC 8305 describes. IPv6 and IPv4 take turns, and the next attempt
  /// starts after 250 ms, or as soon as an attempt fails. The first connection wins, and the other attempts are closed.
  /// A local port on which nobody listens is always refused: the socket never ends up connected to itself.
  ///
  /// Errors: those of `resolve`, and the system's, such as `std::errc::connection_refused`. If all attempts fail, the
  /// call gives the first address's error, but passes over errors that only say that this machine cannot reach that
  /// family.
  ///
  /// Cancel safety: a cancelled call closes its sockets. The peer may see connections that end at once.
  static Task<Result<TcpStream>> connect(Endpoint endpoint);
  /// As `connect`, with options for each socket.
  ///
  /// Errors: as for `connect`, and `std::errc::invalid_argument` for a negative buffer size.
  ///
  /// Cancel safety: as for `connect`.
  static Task<Result<TcpStream>> connect_with(Endpoint endpoint, const ConnectOptions& options);
  /// As above, and calls `setup` for each socket.
  ///
  /// Errors: as above, and those of `setup`.
  ///
  /// Cancel safety: as for `connect`.
  template <std::convertible_to<SocketSetup> Fn>
  static auto connect_with(Endpoint endpoint, const ConnectOptions& options, Fn&& setup)
      -> detail::MiscompiledIf<Task<Result<TcpStream>>, detail::is_miscompiled_closure<Fn>> {
    return set_up_and_connect(std::move(endpoint), options, std::forward<Fn>(setup));
  }

  /// Takes over a connected TCP socket, and makes it non-blocking and closed on exec. If the call fails, `fd` still
  /// owns the descriptor, which is unchanged.
  ///
  /// Errors: `std::errc::not_a_socket`, `address_family_not_supported`, `wrong_protocol_type` or `not_connected` for
  /// the wrong kind of descriptor. Throws `UsageError` in a simulation.
  static Result<TcpStream> adopt(OwnedFd&& fd);

  /// The address of this end.
  SocketAddress local_address() const;
  /// The address that was reached, which is never `0.0.0.0` or `[::]`. The address is known even after a reset.
  SocketAddress peer_address() const;

  /// Sends small writes at once, without Nagle's algorithm.
  ///
  /// Errors: those of `setsockopt(2)`.
  Result<void> set_no_delay(bool on = true) const;
  /// Turns keep-alive probes on or off, and leaves their timing as it is.
  ///
  /// Errors: those of `setsockopt(2)`.
  Result<void> set_keep_alive(bool on = true) const;
  /// Turns keep-alive probes on, with the given timing.
  ///
  /// Errors: `std::errc::invalid_argument` unless the times are from 1 to 32,767 s, and the probes from 1 to 127.
  Result<void> set_keep_alive(const KeepAlive& timing) const;

 private:
  static Task<Result<TcpStream>> set_up_and_connect(Endpoint endpoint, ConnectOptions options, SocketSetup setup);
};

/// The options of `TcpListener::bind`.
struct ListenOptions {
  /// How many connections may wait for `accept`. The kernel caps the number at `net.core.somaxconn`.
  int backlog = 4096;
  /// Lets several listeners share the port, and the kernel spread connections over them.
  bool reuse_port = false;
  /// Keeps `[::]` from taking IPv4 connections too.
  bool ipv6_only = false;
  /// As in `ConnectOptions`. The accepted connections inherit the sizes.
  int send_buffer_size = 0;
  int recv_buffer_size = 0;
};

/// Accepts TCP connections. A listener registers with a runtime as a `ByteStream` does.
///
/// Errors: those that `ByteStream` lists for a socket that is closed or has no runtime.
class TcpListener : public detail::Handle {
 public:
  using Handle::Handle;
  using Handle::release;

  /// Opens a listener. Port 0 stands for any free port. A host name is looked up on the calling thread, and the
  /// listener binds to the name's first usable address.
  ///
  /// Errors: those of `resolve`, and the system's, such as `std::errc::address_in_use` or `permission_denied`.
  static Result<TcpListener> bind(const Endpoint& endpoint, const ListenOptions& options = {});
  /// As `bind`, and calls `setup` for each socket.
  ///
  /// Errors: those of `bind` and of `setup`.
  static Result<TcpListener> bind_with(const Endpoint& endpoint, const ListenOptions& options,
                                       const SocketSetup& setup);
  /// As `TcpStream::adopt`, for a TCP socket that listens.
  ///
  /// Errors: as for `TcpStream::adopt`, and `Errc::not_listening` for any other TCP socket.
  static Result<TcpListener> adopt(OwnedFd&& fd);

  /// Waits for a connection. Several tasks may wait at once. After a call has failed for lack of descriptors or memory,
  /// the next call pauses first, so a loop that logs the error and goes on does not spin.
  ///
  /// Errors: the system's, such as `std::errc::too_many_files_open`. A connection that died in the backlog is skipped.
  ///
  /// Cancel safety: a call that is cancelled or fails has taken no connection.
  Task<Result<TcpStream>> accept() const;
  /// `accept` as a `Stream`, which ends once the listener is closed.
  ///
  /// Errors: each item may hold an error of `accept`, other than `Errc::closed`.
  ///
  /// Cancel safety: as for `accept`.
  Task<std::optional<Result<TcpStream>>> next() const;

  /// The address that the listener is bound to, with the port that it got.
  SocketAddress local_address() const;
};

}  // namespace rouse
