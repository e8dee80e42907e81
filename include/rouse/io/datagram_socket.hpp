#pragma once

#include <cstddef>

#include <rouse/coro/task.hpp>
#include <rouse/detail/io/handle.hpp>

namespace rouse {

/// The base class of `UdpSocket` and `UnixDatagram`, which send and receive datagrams for any number of tasks at once.
/// A socket registers with a runtime as a `ByteStream` does. A datagram may be empty, so a size of 0 does not mean an
/// end.
///
/// A call whose name starts with `try_` needs no runtime, and fails with `std::errc::operation_would_block` instead of
/// waiting. Await `readable` or `writable` then.
///
/// Errors: the system's, and those that `ByteStream` lists for a socket that is closed or has no runtime.
///
/// Cancel safety: a cancelled call has sent or received nothing.
class DatagramSocket : public detail::Handle {
 public:
  using Handle::Handle;
  using Handle::release;

  /// Sends one datagram to the peer that `connect` has set, and gives its size.
  ///
  /// Errors: `std::errc::message_size` if the datagram is too long, and `std::errc::connection_refused` if the peer has
  /// refused an earlier one or is gone.
  Task<Result<std::size_t>> send(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto send(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(send(Bytes(bytes)));
  }
  /// As `send`, but does not wait.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no room, and those of `send`.
  Result<std::size_t> try_send(Bytes bytes) const;

  /// Waits for a datagram, and gives its size.
  ///
  /// Errors: `std::errc::message_size` if the datagram is longer than the buffer. That datagram is lost.
  Task<Result<std::size_t>> recv(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  /// As `recv`, but does not wait.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no datagram, and those of `recv`.
  Result<std::size_t> try_recv(Buffer buffer) const;
  /// Copies the next datagram, and leaves it in the socket. Gives how many bytes were copied, which is the buffer's
  /// size if the datagram is longer.
  Task<Result<std::size_t>> peek(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// Ready when a receive would not wait.
  Task<Result<void>> readable() const;
  /// Ready when a send would not wait.
  Task<Result<void>> writable() const;
};

}  // namespace rouse
