// Unix-domain sockets. A path that starts with a zero byte is in the abstract namespace. Either kind of path may have
// up to 108 bytes, and a longer path gives `std::errc::filename_too_long`.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <rouse/io/byte_stream.hpp>

namespace rouse {

/// A connection to a process on this machine.
class UnixStream : public ByteStream {
 public:
  using ByteStream::ByteStream;

  /// Waits while the listener's backlog is full. Cancel safety: a cancelled call has made no connection.
  static Task<Result<UnixStream>> connect(std::string path);
  /// Makes two streams that are connected to each other.
  static Result<std::pair<UnixStream, UnixStream>> pair();
};

/// Accepts `UnixStream`s.
class UnixListener : public detail::Handle {
 public:
  using Handle::Handle;

  /// Fails if the path exists. Closing the listener does not remove the path.
  static Result<UnixListener> bind(std::string_view path, int backlog = 4096);

  /// As `TcpListener::accept`.
  Task<Result<UnixStream>> accept() const;
};

}  // namespace rouse
