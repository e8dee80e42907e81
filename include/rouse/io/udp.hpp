#pragma once

#include <cstddef>
#include <string_view>

#include <rouse/io/address.hpp>
#include <rouse/io/datagram_socket.hpp>
#include <rouse/io/socket_setup.hpp>

namespace rouse {

struct UdpOptions {
  bool reuse_port = false;
  bool broadcast = false;
  /// As in `ConnectOptions`.
  int send_buffer_size = 0;
  int recv_buffer_size = 0;
};

/// Describes the datagram that `recv_from` has put in the buffer.
struct Datagram {
  std::size_t size = 0;
  SocketAddress from;
  bool truncated = false;  ///< The datagram was longer than the buffer. Unless it was only peeked at, the rest is lost.
};

/// A socket that is bound to `[::]` serves IPv4 peers too, and takes and gives their addresses as IPv4.
///
/// Cancel safety: a cancelled call has sent or received nothing.
class UdpSocket : public DatagramSocket {
 public:
  using DatagramSocket::DatagramSocket;

  /// Takes its endpoint as `TcpListener::bind` does.
  static Result<UdpSocket> bind(const Endpoint& endpoint, const UdpOptions& options = {}) {
    return bind_with(endpoint, options, {});
  }
  /// As `bind`, and calls `setup` for each socket.
  static Result<UdpSocket> bind_with(const Endpoint& endpoint, const UdpOptions& options, const SocketSetup& setup);
  /// As `TcpStream::adopt`, for an IPv4 or IPv6 datagram socket.
  static Result<UdpSocket> adopt(OwnedFd&& fd);

  Task<Result<std::size_t>> send_to(Bytes bytes ROUSE_LIFETIMEBOUND, SocketAddress to) const;
  template <detail::TemporaryBytes R>
  auto send_to(R&& bytes ROUSE_LIFETIMEBOUND, SocketAddress to) const {
    return detail::ViewsTemporary(send_to(Bytes(bytes), to));
  }
  Result<std::size_t> try_send_to(Bytes bytes, const SocketAddress& to) const;
  Task<Result<Datagram>> recv_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  Result<Datagram> try_recv_from(Buffer buffer) const;
  /// As `recv_from`, but the datagram stays in the socket.
  Task<Result<Datagram>> peek_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// Sets the peer to which `send` sends. From then on the socket accepts datagrams from that peer only, but keeps the
  /// datagrams that have arrived already. If the peer refuses a datagram, the next send or receive fails with
  /// `std::errc::connection_refused`, and transfers nothing.
  Result<void> connect(const SocketAddress& peer) const;

  /// For a socket that is bound to every interface, the first `connect` narrows the local address to the address that
  /// reaches the peer. A closed socket gives the address that it was bound to.
  SocketAddress local_address() const;

  /// Receives the datagrams that are sent to `group` at this socket's port. The group's own port is ignored.
  /// `interface` is a name such as `eth0`, and an unknown name gives `std::errc::no_such_device`. Without a name, the
  /// group's zone picks the interface, or else the routing table does.
  Result<void> join_multicast_v4(const SocketAddress& group, std::string_view interface = {}) const;
  Result<void> join_multicast_v6(const SocketAddress& group, std::string_view interface = {}) const;
  /// Undoes the join that had the same arguments. Closing the socket leaves all of its groups.
  Result<void> leave_multicast_v4(const SocketAddress& group, std::string_view interface = {}) const;
  Result<void> leave_multicast_v6(const SocketAddress& group, std::string_view interface = {}) const;

  /// Sets the interface on which multicast datagrams leave. An empty name gives the choice back to the routing table.
  Result<void> set_multicast_if_v4(std::string_view interface) const;
  Result<void> set_multicast_if_v6(std::string_view interface) const;
  /// Sets whether the group's members on this machine get what this socket sends. By default they do.
  Result<void> set_multicast_loop_v4(bool on) const;
  Result<void> set_multicast_loop_v6(bool on) const;
  /// Sets how far multicast datagrams go, from 0 to 255. The default of 1 keeps them on the local network.
  Result<void> set_multicast_ttl_v4(int ttl) const;
  Result<void> set_multicast_hops_v6(int hops) const;
};

}  // namespace rouse
