#pragma once

#include <cstddef>
#include <string_view>

#include <rouse/io/address.hpp>
#include <rouse/io/datagram_socket.hpp>
#include <rouse/io/socket_setup.hpp>

namespace rouse {

/// The options of `UdpSocket::bind`.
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

/// Sends and receives UDP datagrams. A socket that is bound to `[::]` serves IPv4 peers too, and takes and gives their
/// addresses as IPv4.
class UdpSocket : public DatagramSocket {
 public:
  using DatagramSocket::DatagramSocket;

  /// Opens a socket, and takes its endpoint as `TcpListener::bind` does.
  ///
  /// Errors: as for `TcpListener::bind`.
  static Result<UdpSocket> bind(const Endpoint& endpoint, const UdpOptions& options = {});
  /// As `bind`, and calls `setup` for each socket.
  ///
  /// Errors: those of `bind` and of `setup`.
  static Result<UdpSocket> bind_with(const Endpoint& endpoint, const UdpOptions& options, const SocketSetup& setup);
  /// As `TcpStream::adopt`, for an IPv4 or IPv6 datagram socket.
  ///
  /// Errors: as for `TcpStream::adopt`, but the socket need not be connected.
  static Result<UdpSocket> adopt(OwnedFd&& fd);

  /// Sends one datagram to `to`, and gives its size.
  ///
  /// Errors: `std::errc::message_size` if the datagram is too long.
  Task<Result<std::size_t>> send_to(Bytes bytes ROUSE_LIFETIMEBOUND, SocketAddress to) const;
  template <detail::TemporaryBytes R>
  auto send_to(R&& bytes ROUSE_LIFETIMEBOUND, SocketAddress to) const {
    return detail::ViewsTemporary(send_to(Bytes(bytes), to));
  }
  /// As `send_to`, but does not wait.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no room, and those of `send_to`.
  Result<std::size_t> try_send_to(Bytes bytes, const SocketAddress& to) const;
  /// Waits for a datagram, and gives its size and its sender. One that is too long for the buffer is `truncated`.
  Task<Result<Datagram>> recv_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  /// As `recv_from`, but does not wait.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no datagram.
  Result<Datagram> try_recv_from(Buffer buffer) const;
  /// As `recv_from`, but the datagram stays in the socket.
  Task<Result<Datagram>> peek_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// Sets the peer to which `send` sends. From then on the socket accepts datagrams from that peer only, but keeps the
  /// datagrams that have arrived already. If the peer refuses a datagram, the next send or receive fails with
  /// `std::errc::connection_refused`, and transfers nothing.
  Result<void> connect(const SocketAddress& peer) const;

  /// The address of this socket. For a socket that is bound to every interface, the first `connect` narrows the local
  /// address to the address that reaches the peer. A closed socket gives the address that it was bound to.
  SocketAddress local_address() const;

  /// Receives the datagrams that are sent to `group` at this socket's port. The group's own port is ignored.
  /// `interface` is a name such as `eth0`. Without a name, the group's zone picks the interface, or else the routing
  /// table does.
  ///
  /// Errors: `std::errc::no_such_device` for an unknown interface, and `std::errc::address_family_not_supported` for a
  /// group of the other family. Throws `UsageError` in a simulation.
  Result<void> join_multicast_v4(const SocketAddress& group, std::string_view interface = {}) const;
  /// As `join_multicast_v4`, for IPv6.
  ///
  /// Errors: as for `join_multicast_v4`.
  Result<void> join_multicast_v6(const SocketAddress& group, std::string_view interface = {}) const;
  /// Undoes the join that had the same arguments. Closing the socket leaves all of its groups.
  ///
  /// Errors: as for `join_multicast_v4`, and `std::errc::address_not_available` if there was no such join.
  Result<void> leave_multicast_v4(const SocketAddress& group, std::string_view interface = {}) const;
  /// As `leave_multicast_v4`, for IPv6.
  ///
  /// Errors: as for `leave_multicast_v4`.
  Result<void> leave_multicast_v6(const SocketAddress& group, std::string_view interface = {}) const;

  /// Sets the interface on which multicast datagrams leave. An empty name gives the choice back to the routing table.
  ///
  /// Errors: `std::errc::no_such_device` for an unknown interface. Throws `UsageError` in a simulation.
  Result<void> set_multicast_if_v4(std::string_view interface) const;
  /// As `set_multicast_if_v4`, for IPv6.
  ///
  /// Errors: as for `set_multicast_if_v4`.
  Result<void> set_multicast_if_v6(std::string_view interface) const;
  /// Sets whether the group's members on this machine get what this socket sends. By default they do.
  Result<void> set_multicast_loop_v4(bool on) const;
  /// As `set_multicast_loop_v4`, for IPv6.
  Result<void> set_multicast_loop_v6(bool on) const;
  /// Sets how far multicast datagrams go, from 0 to 255. The default of 1 keeps them on the local network.
  Result<void> set_multicast_ttl_v4(int ttl) const;
  /// As `set_multicast_ttl_v4`, for IPv6.
  Result<void> set_multicast_hops_v6(int hops) const;
};

}  // namespace rouse
