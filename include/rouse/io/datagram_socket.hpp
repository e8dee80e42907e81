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
/// Cancel safety: a cancelled call has sent or received nothing.
class DatagramSocket : public detail::Handle {
 public:
  using Handle::Handle;
  using Handle::release;

  /// Sends to the peer that `connect` has set.
  Task<Result<std::size_t>> send(Bytes bytes ROUSE_LIFETIMEBOUND) const;
  template <detail::TemporaryBytes R>
  auto send(R&& bytes ROUSE_LIFETIMEBOUND) const {
    return detail::ViewsTemporary(send(Bytes(bytes)));
  }
  Result<std::size_t> try_send(Bytes bytes) const;

  /// A datagram that is longer than the buffer fails with `std::errc::message_size`, and is lost.
  Task<Result<std::size_t>> recv(Buffer buffer ROUSE_LIFETIMEBOUND) const;
  Result<std::size_t> try_recv(Buffer buffer) const;
  /// Copies the next datagram, and leaves it in the socket. Gives how many bytes were copied, which is the buffer's
  /// size if the datagram is longer.
  Task<Result<std::size_t>> peek(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// As `ByteStream::readable`.
  Task<Result<void>> readable() const;
  /// As `ByteStream::writable`.
  Task<Result<void>> writable() const;
};

}  // namespace rouse
