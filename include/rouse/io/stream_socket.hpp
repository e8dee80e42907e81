#pragma once

#include <cstddef>

#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// The base class of `TcpStream` and `UnixStream`.
class StreamSocket : public ByteStream {
 public:
  using ByteStream::ByteStream;
  using ByteStream::release;

  /// As `read`, but the bytes stay in the socket, and the next call sees them again. So does the cause of a broken
  /// connection. The call waits for one byte only: a loop of peeks that waits for more would spin.
  ///
  /// Errors: as for `read`.
  ///
  /// Cancel safety: a cancelled call has no effect.
  Task<Result<std::size_t>> peek(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// As `read`, but does not wait, and needs no runtime.
  ///
  /// Errors: `std::errc::operation_would_block` if there are no bytes: await `readable` then. The others are those of
  /// `read`.
  Result<std::size_t> try_read(Buffer buffer) const;
  /// As `write`, but does not wait, and needs no runtime.
  ///
  /// Errors: `std::errc::operation_would_block` if there is no room: await `writable` then. The others are those of
  /// `write`.
  Result<std::size_t> try_write(Bytes bytes) const;
};

}  // namespace rouse
