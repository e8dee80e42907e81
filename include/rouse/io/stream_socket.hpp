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
  /// Cancel safety: a cancelled call has no effect.
  Task<Result<std::size_t>> peek(Buffer buffer ROUSE_LIFETIMEBOUND) const;

  /// As `read`, but fails with `std::errc::operation_would_block` instead of waiting. Await `readable` then. The call
  /// needs no runtime.
  Result<std::size_t> try_read(Buffer buffer) const;
  /// As `write`, but fails with `std::errc::operation_would_block` instead of waiting. Await `writable` then. The call
  /// needs no runtime.
  Result<std::size_t> try_write(Bytes bytes) const;
};

}  // namespace rouse
