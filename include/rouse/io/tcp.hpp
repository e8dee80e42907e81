#pragma once

#include <chrono>

#include <rouse/io/address.hpp>
#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// When an idle connection is probed, and when it is given up.
struct KeepAlive {
  std::chrono::seconds idle{60};
  std::chrono::seconds interval{10};
  int probes = 6;
};

/// A TCP connection.
class TcpStream : public ByteStream {
 public:
  using ByteStream::ByteStream;

  /// Tries each address of the endpoint in turn. If none answers, it gives the first error that came from the network.
  /// A local port on which nobody listens is always refused: the socket never ends up connected to itself.
  ///
  /// Cancel safety: the attempt is closed. The peer may see a connection that ends at once.
  static Task<Result<TcpStream>> connect(Endpoint endpoint);

  SocketAddress local_address() const;
  /// The address that was reached, so never `0.0.0.0` or `[::]`. It is known even after a reset.
  SocketAddress peer_address() const;

  /// Sends small writes at once, without Nagle's algorithm.
  Result<void> set_no_delay(bool on = true) const;
  Result<void> set_keep_alive(bool on = true) const;
  /// Gives `std::errc::invalid_argument` unless the times are from 1 to 32,767 s, and the probes from 1 to 127.
  Result<void> set_keep_alive(const KeepAlive& timing) const;
};

struct ListenOptions {
  /// How many connections may wait for `accept`. The kernel caps it at `net.core.somaxconn`.
  int backlog = 4096;
  /// Lets several listeners share the port, and the kernel spread connections over them.
  bool reuse_port = false;
  /// Keeps `[::]` from taking IPv4 connections too.
  bool ipv6_only = false;
};

/// Accepts TCP connections. It joins a runtime as a `ByteStream` does.
class TcpListener : public detail::Handle {
 public:
  using Handle::Handle;

  /// Port 0 takes a free one. A name is looked up on this thread, and its first usable address is taken.
  static Result<TcpListener> bind(const Endpoint& endpoint, const ListenOptions& options = {});

  /// Several tasks may wait at once. After a failure for want of descriptors or memory the next call pauses first, so a
  /// loop that logs the error and goes on does not spin.
  ///
  /// Cancel safety: a cancelled call has taken no connection. Nor has one that failed.
  Task<Result<TcpStream>> accept() const;

  SocketAddress local_address() const;
};

}  // namespace rouse
