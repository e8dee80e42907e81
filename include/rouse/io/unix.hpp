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

  /// Waits while the listener's backlog is full. Cancel safety: a cancelled call has made no connection.
  static Task<Result<UnixStream>> connect(std::string path);
  /// Makes two streams that are connected to each other.
  static Result<std::pair<UnixStream, UnixStream>> pair();
  /// As `TcpStream::adopt`, for a connected Unix-domain stream socket.
  static Result<UnixStream> adopt(OwnedFd&& fd);

  Result<PeerCredentials> peer_cred() const;

  /// A `write` that also gives the peer duplicates of `fds`, which stay yours. They all travel with the first byte, so
  /// send the rest of a short write with `write_all`. Descriptors without a byte give `std::errc::invalid_argument`,
  /// and more than 253 give `std::errc::argument_list_too_long`. The descriptors and their span must outlive the call.
  ///
  /// Cancel safety: a cancelled call has sent nothing.
  Task<Result<std::size_t>> send_with_fds(Bytes bytes ROUSE_LIFETIMEBOUND,
                                          std::span<const int> fds ROUSE_LIFETIMEBOUND) const;
  /// A `read` that also moves the descriptors that came with the bytes into the first elements of `fds`. They are
  /// closed on exec. Any other kind of read closes the descriptors that come with its bytes, and does not say so.
  ///
  /// The call fails with `std::errc::message_size` if `fds` is too small, and with `std::errc::too_many_files_open` if
  /// the process cannot take all of the descriptors. Then they are all closed, and the bytes are lost.
  ///
  /// Cancel safety: a cancelled call has received nothing.
  Task<Result<ReceivedWithFds>> recv_with_fds(Buffer buffer ROUSE_LIFETIMEBOUND,
                                              std::span<OwnedFd> fds ROUSE_LIFETIMEBOUND) const;
};

/// Accepts `UnixStream`s.
class UnixListener : public detail::Handle {
 public:
  using Handle::Handle;
  using Handle::release;

  /// Fails if the path exists. Closing the listener does not remove the path.
  static Result<UnixListener> bind(std::string_view path, int backlog = 4096);
  /// As `TcpStream::adopt`, for a Unix-domain stream socket that listens.
  static Result<UnixListener> adopt(OwnedFd&& fd);

  /// As `TcpListener::accept`.
  Task<Result<UnixStream>> accept() const;
  /// As `TcpListener::next`.
  Task<std::optional<Result<UnixStream>>> next() const;
};

/// Describes the datagram that `UnixDatagram::recv_from` has put in the buffer.
struct UnixMessage {
  std::size_t size = 0;
  std::string from;        ///< The sender's path. It is empty if the sender is unbound, and so cannot be answered.
  bool truncated = false;  ///< As in `Datagram`.
};

/// Sends datagrams to processes on this machine. They stay in order, and a sender waits for a receiver that is full.
/// A connected socket loses its unread datagrams if it connects to another peer, or sends to a peer that has closed.
///
/// Cancel safety: a cancelled call has sent or received nothing.
class UnixDatagram : public DatagramSocket {
 public:
  using DatagramSocket::DatagramSocket;

  /// Fails if the path exists. Closing the socket does not remove the path.
  static Result<UnixDatagram> bind(std::string_view path);
  /// Makes a socket without a path, which can send but cannot be answered.
  static Result<UnixDatagram> unbound();
  /// Makes two sockets that are connected to each other.
  static Result<std::pair<UnixDatagram, UnixDatagram>> pair();
  /// As `TcpStream::adopt`, for a Unix-domain datagram socket.
  static Result<UnixDatagram> adopt(OwnedFd&& fd);

  /// Sets the peer to which `send` sends. From then on the socket accepts datagrams from that peer only.
  Result<void> connect(std::string_view path) const;

  /// Only a connected socket is told when a full receiver has room again, so this call tries every millisecond.
  Task<Result<std::size_t>> send_to(Bytes bytes ROUSE_LIFETIMEBOUND, std::string path) const;
  template <detail::TemporaryBytes R>
  auto send_to(R&& bytes ROUSE_LIFETIMEBOUND, std::string path) const {
    return detail::ViewsTemporary(send_to(Bytes(bytes), std::move(path)));
  }
  /// If this would block, `writable` waits for a millisecond at least, so that a loop of the two does not spin.
  Result<std::size_t> try_send_to(Bytes bytes, std::string_view path) const;
  Task<Result<UnixMessage>> recv_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  Result<UnixMessage> try_recv_from(Buffer buffer) const;
  /// As `recv_from`, but the datagram stays in the socket.
  Task<Result<UnixMessage>> peek_from(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// As `UnixStream::send_with_fds`, with one datagram to the connected peer. The datagram may be empty.
  Task<Result<std::size_t>> send_with_fds(Bytes bytes ROUSE_LIFETIMEBOUND,
                                          std::span<const int> fds ROUSE_LIFETIMEBOUND) const;
  /// As `UnixStream::recv_with_fds`. A datagram that is longer than the buffer gives `std::errc::message_size` too.
  Task<Result<ReceivedWithFds>> recv_with_fds(Buffer buffer ROUSE_LIFETIMEBOUND,
                                              std::span<OwnedFd> fds ROUSE_LIFETIMEBOUND) const;
};

}  // namespace rouse
