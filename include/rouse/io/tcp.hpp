#pragma once

#include <chrono>

#include <rouse/io/address.hpp>
#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// The timing of TCP keep-alive: when an idle connection is probed, and after how many probes it is given up.
struct KeepAlive {
  std::chrono::seconds idle{60};
  std::chrono::seconds interval{10};
  int probes = 6;
};

/// A TCP connection.
class TcpStream : public ByteStream {
 public:
  using ByteStream::ByteStream;

  /// Tries each address of the endpoint in turn. If no address answers, the call gives the first error that came from
  /// the network. A local port on which nobody listens is always refused: the socket never ends up connected to itself.
  ///
  /// Cancel safety: a cancelled call closes its socket. The peer may see a connection that ends at once.
  static Task<Result<TcpStream>> connect(Endpoint endpoint);

  SocketAddress local_address() const;
  /// The address that was reached, which is never `0.0.0.0` or `[::]`. The address is known even after a reset.
  SocketAddress peer_address() const;

  /// Sends small writes at once, without Nagle's algorithm.
  Result<void> set_no_delay(bool on = true) const;
  Result<void> set_keep_alive(bool on = true) const;
  /// Gives `std::errc::invalid_argument` unless the times are from 1 to 32,767 s, and the probes from 1 to 127.
  Result<void> set_keep_alive(const KeepAlive& timing) const;
};

struct ListenOptions {
  /// How many connections may wait for `accept`. The kernel caps the number at `net.core.somaxconn`.
  int backlog = 4096;
  /// Lets several listeners share the port, and the kernel spread connections over them.
  bool reuse_port = false;
  /// Keeps `[::]` from taking IPv4 connections too.
  bool ipv6_only = false;
};

/// Accepts TCP connections. A listener registers with a runtime as a `ByteStream` does.
class TcpListener : public detail::Handle {
 public:
  using Handle::Handle;

  /// Port 0 stands for any free port. A host name is looked up on the calling thread, and the listener binds to the
  /// name's first usable address.
  static Result<TcpListener> bind(const Endpoint& endpoint, const ListenOptions& options = {});

  /// Several tasks may wait at once. After a call has failed for lack of descriptors or memory, the next call pauses
  /// first, so a loop that logs the error and goes on does not spin.
  ///
  /// Cancel safety: a call that is cancelled or fails has taken no connection.
  Task<Result<TcpStream>> accept() const;

  SocketAddress local_address() const;
};

}  // namespace rouse
