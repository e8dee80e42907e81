// Unix-domain sockets. A path that starts with a zero byte is in the abstract namespace. Either kind of path may have
// up to 108 bytes, and a longer path gives `std::errc::filename_too_long`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <rouse/io/datagram_socket.hpp>
#include <rouse/io/stream_socket.hpp>

namespace rouse {

/// Who a peer was when it called `connect`, `listen` or `socketpair`. The user and the group are the effective ones.
struct PeerCredentials {
  int pid = 0;  ///< 0 if the peer is outside this process's PID namespace.
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
};

/// How many bytes and descriptors `recv_with_fds` has received.
struct ReceivedWithFds {
  std::size_t size = 0;
  std::size_t fd_count = 0;
};

/// A connection to a process on this machine.
class UnixStream : public StreamSocket {
 public:
  using StreamSocket::StreamSocket;

  /// Connects to the listener at `path`, and waits while its backlog is full.
  ///
  /// Errors: the system's, such as `std::errc::no_such_file_or_directory` or `connection_refused`. Throws `UsageError`
  /// in a simulation.
  ///
  /// Cancel safety: a cancelled call has made no connection.
  static Task<Result<UnixStream>> connect(std::string path);
  /// Makes two streams that are connected to each other.
  ///
  /// Errors: the system's, such as `std::errc::too_many_files_open`. Throws `UsageError` in a simulation.
  static Result<std::pair<UnixStream, UnixStream>> pair();
  /// As `TcpStream::adopt`, for a connected Unix-domain stream socket.
  ///
  /// Errors: as for `TcpStream::adopt`.
  static Result<UnixStream> adopt(OwnedFd&& fd);

  /// Returns the credentials of the peer.
  ///
  /// Errors: those of `getsockopt(2)`.
  Result<PeerCredentials> peer_cred() const;

  /// A `write` that also gives the peer duplicates of `fds`, which stay yours. They all travel with the first byte, so
  /// send the rest of a short write with `write_all`. The descriptors and their span must outlive the call.
  ///
  /// Errors: `std::errc::invalid_argument` for descriptors without a byte, `std::errc::argument_list_too_long` for more
  /// than 253, and those of `write`.
  ///
  /// Cancel safety: a cancelled call has sent nothing.
  Task<Result<std::size_t>> send_with_fds(Bytes bytes ROUSE_LIFETIMEBOUND,
                                          std::span<const int> fds ROUSE_LIFETIMEBOUND) const;
  /// A `read` that also moves the descriptors that came with the bytes into the first elements of `fds`. They are
  /// closed on exec. Any other kind of read closes the descriptors that come with its bytes, and does not say so.
  ///
  /// Errors: `std::errc::message_size` if `fds` is too small, and `std::errc::too_many_files_open` if the process
  /// cannot take all of the descriptors. Then they are all closed, and the bytes are lost. The others are those of
  /// `read`.
  ///
  /// Cancel safety: a cancelled call has received nothing.
  Task<Result<ReceivedWithFds>> recv_with_fds(Buffer buffer ROUSE_LIFETIMEBOUND,
                                              std::span<OwnedFd> fds ROUSE_LIFETIMEBOUND) const;
};

/// Accepts `UnixStream`s.
///
/// Errors: those that `ByteStream` lists for a socket that is closed or has no runtime.
class UnixListener : public detail::Handle {
 public:
  using Handle::Handle;
  using Handle::release;

  /// Opens a listener at `path`. Closing the listener does not remove the path.
  ///
  /// Errors: the system's, such as `std::errc::address_in_use` if the path exists. Throws `UsageError` in a simulation.
  static Result<UnixListener> bind(std::string_view path, int backlog = 4096);
  /// As `TcpStream::adopt`, for a Unix-domain stream socket that listens.
  ///
  /// Errors: as for `TcpListener::adopt`.
  static Result<UnixListener> adopt(OwnedFd&& fd);

  /// Waits for a connection, as `TcpListener::accept` does.
  ///
  /// Errors: as for `TcpListener::accept`.
  ///
  /// Cancel safety: a call that is cancelled or fails has taken no connection.
  Task<Result<UnixStream>> accept() const;
  /// `accept` as a `Stream`, which ends once the listener is closed.
  ///
  /// Errors: each item may hold an error of `accept`, other than `Errc::closed`.
  ///
  /// Cancel safety: as for `accept`.
  Task<std::optional<Result<UnixStream>>> next() const;
};

/// Describes the datagram that `UnixDatagram::recv_from` has put in the buffer.
struct UnixMessage {
  std::size_t size = 0;
  std::string from;        ///< The sender's path. It is empty if the sender is unbound, and so cannot be answered.
  bool truncated = false;  ///< As in `Datagram`.
};

/// Sends datagrams to processes on this machine. They stay in order, and a sender waits for a receiver that is full. A
/// connected socket loses its unread datagrams if it connects to another peer, or sends to a peer that has closed.
class UnixDatagram : public DatagramSocket {
 public:
  using DatagramSocket::DatagramSocket;

  /// Opens a socket at `path`. Closing the socket does not remove the path.
  ///
  /// Errors: the system's, such as `std::errc::address_in_use` if the path exists. Throws `UsageError` in a simulation.
  static Result<UnixDatagram> bind(std::string_view path);
  /// Makes a socket without a path, which can send but cannot be answered.
  ///
  /// Errors: the system's, such as `std::errc::too_many_files_open`. Throws `UsageError` in a simulation.
  static Result<UnixDatagram> unbound();
  /// Makes two sockets that are connected to each other.
  ///
  /// Errors: as for `unbound`.
  static Result<std::pair<UnixDatagram, UnixDatagram>> pair();
  /// As `TcpStream::adopt`, for a Unix-domain datagram socket.
  ///
  /// Errors: as for `UdpSocket::adopt`.
  static Result<UnixDatagram> adopt(OwnedFd&& fd);

  /// Sets the peer to which `send` sends. From then on the socket accepts datagrams from that peer only.
  ///
  /// Errors: `std::errc::no_such_file_or_directory` or `connection_refused` if no socket is bound to the path.
  Result<void> connect(std::string_view path) const;

  /// Sends one datagram to `path`, and gives its size. Only a connected socket is told when a full receiver has room
  /// again, so this call tries every millisecond.
  ///
  /// Errors: `std::errc::message_size` if the datagram is too long, and those of `connect`.
  Task<Result<std::size_t>> send_to(Bytes bytes ROUSE_LIFETIMEBOUND, std::string path) const;
  template <detail::TemporaryBytes R>
  auto send_to(R&& bytes ROUSE_LIFETIMEBOUND, std::string path) const {
    return detail::ViewsTemporary(send_to(Bytes(bytes), std::move(path)));
  }
  /// As `send_to`, but does not wait. If this would block, `writable` waits for a millisecond at least, so that a loop
  /// of the two does not spin.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no room, and those of `send_to`.
  Result<std::size_t> try_send_to(Bytes bytes, std::string_view path) const;
  /// Waits for a datagram, and gives its size and its sender. One that is too long for the buffer is `truncated`.
  Task<Result<UnixMessage>> recv_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  /// As `recv_from`, but does not wait.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no datagram.
  Result<UnixMessage> try_recv_from(Buffer buffer) const;
  /// As `recv_from`, but the datagram stays in the socket.
  Task<Result<UnixMessage>> peek_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// As `UnixStream::send_with_fds`, with one datagram to the connected peer. The datagram may be empty.
  ///
  /// Errors: `std::errc::argument_list_too_long` for more than 253 descriptors, and those of `send`.
  Task<Result<std::size_t>> send_with_fds(Bytes bytes ROUSE_LIFETIMEBOUND,
                                          std::span<const int> fds ROUSE_LIFETIMEBOUND) const;
  /// As `UnixStream::recv_with_fds`, with one datagram.
  ///
  /// Errors: `std::errc::message_size` if `fds` or the buffer is too small, and `std::errc::too_many_files_open` if the
  /// process cannot take all of the descriptors. Then they are all closed, and the datagram is lost.
  Task<Result<ReceivedWithFds>> recv_with_fds(Buffer buffer ROUSE_LIFETIMEBOUND,
                                              std::span<OwnedFd> fds ROUSE_LIFETIMEBOUND) const;
};

}  // namespace rouse
