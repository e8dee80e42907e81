#pragma once

#include <cstddef>

#include <rouse/detail/io/handle.hpp>
#include <rouse/io/address.hpp>

namespace rouse {

struct UdpOptions {
  bool reuse_port = false;
  bool broadcast = false;
};

/// Describes the datagram that `recv_from` has put in the buffer.
struct Datagram {
  std::size_t size = 0;
  SocketAddress from;
  bool truncated = false;  ///< The datagram was longer than the buffer, and the rest is lost.
};

/// Sends and receives datagrams, for any number of tasks at once. The socket registers with a runtime as a `ByteStream`
/// does. A datagram may be empty, so a size of 0 does not mean an end. A socket that is bound to `[::]` serves IPv4
/// peers too, and takes and gives their addresses as IPv4.
///
/// Cancel safety: a cancelled call has sent or received nothing.
class UdpSocket : public detail::Handle {
 public:
  using Handle::Handle;

  /// Takes its endpoint as `TcpListener::bind` does.
  static Result<UdpSocket> bind(const Endpoint& endpoint, const UdpOptions& options = {});

  Task<Result<std::size_t>> send_to(Bytes bytes, SocketAddress to) const;
  Task<Result<Datagram>> recv_from(Buffer buffer) const;

  /// Sets the peer to which `send` sends. From then on the socket accepts datagrams from that peer only, but keeps the
  /// datagrams that have arrived already. If the peer refuses a datagram, the next send or receive fails with
  /// `std::errc::connection_refused`, and transfers nothing.
  Result<void> connect(const SocketAddress& peer) const;
  Task<Result<std::size_t>> send(Bytes bytes) const;
  /// A datagram that is longer than the buffer fails with `std::errc::message_size`.
  Task<Result<std::size_t>> recv(Buffer buffer) const;

  /// For a socket that is bound to every interface, the first `connect` narrows the local address to the address that
  /// reaches the peer. A closed socket gives the address that it was bound to.
  SocketAddress local_address() const;
};

}  // namespace rouse
